"""Uploads, folders and starting a run, through real HTTP."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from oncourse import Agent, InputError
from oncourse.runtime import uploads
from tests.processes import until
from tests.web.server_process import oncourse
from tests.web.starting import FACT, QUESTION, Draft, empty_site

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("starting")
    for name in ("shelf/papers/a.txt", "shelf/.git/b.txt", "private/c.txt"):
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(FACT)
    (folder / "shelf" / "way-out").symlink_to(folder / "private")
    (folder / "shelf" / "papers" / "c.txt").symlink_to(folder / "private" / "c.txt")
    return folder


@pytest.fixture(scope="module")
def served(folder):
    with empty_site(folder, "--sources", "shelf") as site:
        yield site


@pytest.fixture
def draft(served):
    return Draft(served)


def ended(site, started):
    status, reply = started
    assert status == 200, reply
    run = Agent("offline", home=site.home).get(reply["id"])
    until(lambda: run.status in ("completed", "incomplete") and f"{run.id}: co" in site.server.log)
    return run


def holding(home, text):
    return [path for path in home.rglob("*") if path.is_file() and text in path.read_bytes()]


@pytest.mark.parametrize(
    "name",
    [
        "../x.txt",
        "a/../../x.txt",
        "/x.txt",
        "..\\x.txt",
        "..",
        "",
        "a//x.txt",
        "x\0.txt",
        "x" * 300,
    ],
)
def test_no_name_leads_out_of_the_drafts_folder(draft, name):
    status, reply = draft.add(name)

    assert (status, "Rename it" in reply["error"]) == (400, True)
    assert not draft.path.exists()
    assert draft.site.call(f"drafts/{draft.id}/remove", {"name": name})[0] == 400


def test_no_link_and_no_id_leads_out_of_it(draft, folder):
    draft.add("a.txt")
    (draft.path / "uploaded" / "out").symlink_to(folder / "private")

    assert draft.add("out/c.txt", "changed")[0] == 400
    assert draft.site.call(f"drafts/{draft.id}/remove", {"name": "out/c.txt"})[0] == 400
    assert (folder / "private" / "c.txt").read_text() == FACT
    draft.id = "%2E%2E"
    assert "UUID" in draft.add("a.txt")[1]["error"]


def test_it_says_what_was_read_and_skipped_and_which_files_can_be_removed(draft, folder):
    assert draft.add("über/塗膜 #1?.txt") == (200, {"replaced": False})
    assert draft.add("über/塗膜 #1?.txt") == (200, {"replaced": True})
    assert "hidden" in draft.add(".notes.txt")[1]["error"]
    assert "a folder" in draft.add("über")[1]["error"]

    found = draft.files(folder / "shelf" / "papers")

    assert [(each["uri"], each["status"], each["upload"]) for each in found["items"]] == [
        ("papers/c.txt", "skipped", None),
        ("papers/a.txt", "read", None),
        ("uploaded/über/塗膜 #1?.txt", "read", "über/塗膜 #1?.txt"),
    ]
    assert "a link that leaves the sources" in found["items"][0]["notes"][0]
    draft.site.call(f"drafts/{draft.id}/remove", {"name": "über/塗膜 #1?.txt"})
    assert draft.files()["total"] == 0


def test_a_file_past_the_limit_is_refused_before_it_is_sent(draft):
    status, _ = draft.add("big.txt", None, **{"Content-Length": uploads.MAX_FILE_BYTES + 1})
    assert status == 413
    assert not list(draft.path.rglob("*.txt"))


def test_a_question_has_only_so_many_files_and_bytes(home, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_FILES", 2)
    monkeypatch.setattr(uploads, "MAX_TOTAL_BYTES", 10)
    upload = uploads.Upload(home, Draft(None).id)
    upload.add("a.txt", 4, [b"aa", b"aa"])

    with pytest.raises(InputError, match="takes up to 2 files"):
        upload.add("b.txt", 0, [b"longer than it said"])
    upload.add("b.txt", 1, [b"b"])
    with pytest.raises(InputError, match="takes up to 2 files"):
        upload.add("c.txt", 1, [b"c"])
    assert {path.name: path.read_text() for path in upload.folder.iterdir()} == {
        "a.txt": "aaaa",
        "b.txt": "b",
    }


def test_a_file_goes_to_disk_as_it_arrives_and_half_of_one_is_not_kept(draft):
    server = draft.site.server
    head = f"PUT /api/drafts/{draft.id}/files?name=a.txt&token={server.token} HTTP/1.1\r\n"
    with socket.create_connection(("127.0.0.1", server.port)) as sender:
        sender.sendall(f"{head}Host: localhost\r\nContent-Length: 9000000\r\n\r\n".encode())
        sender.sendall(b"a" * 3_000_000)
        until(lambda: sum(p.stat().st_size for p in draft.path.glob("partial-*")) > 2_900_000)

    until(lambda: not [path for path in draft.path.rglob("*") if path.is_file()])


def test_only_folders_under_those_given_are_offered_or_taken(draft, folder):
    site, shelf = draft.site, folder / "shelf"
    assert site.get("folders")["items"] == [{"path": str(shelf), "name": "shelf", "opens": True}]
    assert [each["name"] for each in site.get(f"folders?id={shelf}")["items"]] == ["papers"]

    for outside in (folder / "private", shelf / "way-out", f"{shelf}/../private"):
        refusals = [
            site.call(f"folders?id={outside}"),
            site.call(f"drafts/{draft.id}/files?folder={outside}"),
            draft.start(folders=[str(outside)]),
            draft.start(question=f"---\nsources: [{outside}]\n---\n{QUESTION}"),
        ]
        assert all(status == 400 and "is not under" in said["error"] for status, said in refusals)


def test_serve_refuses_a_source_that_is_no_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert oncourse("serve", "--port", "0", "--sources", "nowhere") == 2
    assert "'nowhere', which is not a folder" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("choices", "said"),
    [
        ({"question": " "}, "Write a question"),
        ({"budget": "plenty"}, "is not a budget"),
        ({"depth": "bottomless"}, "quick, normal or deep"),
        ({"model": "default"}, "set ANTHROPIC_API_KEY"),
        ({"model": "gpt"}, "provider:name"),
    ],
)
def test_a_start_that_is_refused_makes_no_run_and_keeps_the_files(draft, choices, said):
    draft.add("a.txt")
    before = draft.site.get("runs")["total"]

    status, reply = draft.start(**choices)

    assert (status, said in reply["error"]) == (400, True), reply
    assert draft.site.get("runs")["total"] == before
    assert draft.add("b.txt")[0] == 200


def test_starting_twice_makes_one_run_whose_files_then_hold_still(draft):
    assert "Add some" in draft.start()[1]["error"]
    draft.add("a.txt")
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: draft.start(), range(2))

    assert first == second
    assert FACT in ended(draft.site, first).report
    assert "A run has started" in draft.add("b.txt")[1]["error"]
    assert draft.site.call(f"drafts/{draft.id}/remove", {"name": "a.txt"})[0] == 400
    draft.site.call(f"drafts/{draft.id}/discard", {})
    assert draft.files()["counts"] == {"read": 1}


def test_a_skipped_upload_does_not_hold_up_a_run_on_a_folder(draft, folder):
    draft.add("photo.heic")
    assert FACT in ended(draft.site, draft.start(folders=[str(folder / "shelf")])).report


def test_uploads_go_with_the_last_run_that_reads_them(draft):
    home = draft.site.home
    draft.add("a.txt", f"{FACT}\n\nUnrepeatable.")
    draft.files()
    run = ended(draft.site, draft.start())
    fork = Agent("offline", home=home).fork(run.id)

    run.delete()
    assert (draft.path / "uploaded" / "a.txt").exists()
    fork.delete()
    assert not draft.path.exists()
    assert holding(home, b"Unrepeatable") == []


def test_abandoned_uploads_go_after_a_day_with_their_index(tmp_path):
    with empty_site(tmp_path) as site:
        drafts = {name: Draft(site) for name in ("abandoned", "cleared", "recent", "started")}
        for name, draft in drafts.items():
            draft.add("a.txt", f"{FACT}\n\nIt was {name}.")
            draft.files()
        ended(site, drafts["started"].start())
        site.call(f"drafts/{drafts['cleared'].id}/discard", {})
    for name in ("abandoned", "started"):
        os.utime(drafts[name].path, (0, 0))

    with empty_site(tmp_path):
        until(lambda: not drafts["abandoned"].path.exists())

    assert [name for name, draft in drafts.items() if draft.path.exists()] == ["recent", "started"]
    assert holding(site.home, b"It was abandoned") == holding(site.home, b"It was cleared") == []


def test_the_servers_own_agent_takes_a_question_with_no_sources(tmp_path):
    with empty_site(tmp_path, "--agent", "tests.web.lab:asks") as site:
        assert site.get("choices")["agent"] == "tests.web.lab:asks"
        _, started = Draft(site).start(model="agent")
        site.server.says(f"{started['id']}: paused")


def test_it_works_on_a_postgres_home(tmp_path, url):
    with empty_site(tmp_path, home=url) as site:
        draft, kept_in = Draft(site), site.get("choices")["kept_in"]
        draft.add("a.txt")
        run = ended(site, draft.start())

        assert FACT in run.report
        assert run.goal.sources == [f"{kept_in}/{draft.id}/uploaded"]
        run.delete()
        assert not list(tmp_path.rglob("a.txt"))
