"""Research on the web. Needs: pip install 'oncourse[browse]'

python examples/web_research.py "Your question"   Claude and live search; needs ANTHROPIC_API_KEY
python examples/web_research.py                   no key or network: a small site served from here
"""

import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from oncourse import Agent, Artifact, Brief, Finding, Goal, Quote, Subgoal
from oncourse.tools import web_tools

PAGES = {
    "/alumina": "The alumina coating lasted 900 cycles at 55 °C.",
    "/zirconia": "The zirconia coating lasted 640 cycles at 55 °C.",
}


class Site(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        page = f"<title>Trial notes</title><article><p>{PAGES[self.path]}</p></article>"
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(page.encode())

    def log_message(self, *_: object) -> None:
        pass


def live(question: str) -> str:
    return Agent().run(Goal(objective=question, web=True, budget="$2"), wait=True).report


def local(port: int) -> str:
    def site_search(query: str) -> list[dict[str, str]]:
        """Any LangChain search tool could stand here."""
        paths = [path for path, text in PAGES.items() if query in text]
        return [{"url": f"http://127.0.0.1:{port}{path}", "title": path} for path in paths]

    web_search, fetch = web_tools(site_search, allow_private=["127.0.0.1"])

    def reader(brief: Brief) -> Artifact:
        pages = [fetch(hit.uri) for hit in web_search(brief.subgoal.id)]
        quotes = [Quote(text=page.text, uri=page.uri) for page in pages]
        return Artifact(findings=[Finding(claim=each.text, evidence=[each]) for each in quotes])

    coatings = ["alumina", "zirconia"]
    questions = [f"How many cycles did the {name} coating last?" for name in coatings]
    plan = [
        Subgoal(id=name, task=question, serves=[number])
        for number, (name, question) in enumerate(zip(coatings, questions, strict=True), 1)
    ]
    goal = Goal(objective="How many cycles does each coating last?", done_when=questions, web=True)
    return Agent(planner=plan, executors={"default": reader}, judge="offline").run(goal).report


if __name__ == "__main__":
    if sys.argv[1:]:
        print(live(" ".join(sys.argv[1:])))
    else:
        with HTTPServer(("127.0.0.1", 0), Site) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            print(local(server.server_port))
            server.shutdown()
