from tests.websites import open_site, site

__all__ = ["open_site", "site"]
