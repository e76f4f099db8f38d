"""Where each page lives. Paths count from the top of the site, and always use forward slashes."""

import re
import unicodedata

import xxhash

HOME = "index.html"
DASHBOARDS = "dashboards/index.html"
SPEND_FOLDER = "spend"
GUIDE = "guide/index.html"
HEALTH = "health/index.html"
CHANGES = "changes/index.html"
STATUS_JSON = "status.json"
STATUS_SCRIPT = "status.js"

# File systems stop at 255 bytes a name.
_PLAIN_NAME = re.compile(r"[a-z0-9_-]{1,200}")
_HASHED_FILE = re.compile(r".*\.[0-9a-f]{16}\.\w+")


def slug(name: str) -> str:
    """Returns a plain name as it is. Any other gets a dot and a digest, so that no two names share a slug."""
    if _PLAIN_NAME.fullmatch(name):
        return name
    return f"{readable(name)}.{_digest(name.encode(errors='backslashreplace'))[:12]}"


def readable(name: str) -> str:
    """Returns what is left of a name in plain letters. Two names may share it."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall(r"[a-z0-9]+", letters))[:48].rstrip("-") or "x"


def experiment_folder(name: str) -> str:
    return f"experiments/{slug(name)}"


def feature_folder(name: str) -> str:
    return f"features/{slug(name)}"


def evaluation_folder(name: str) -> str:
    return f"evaluations/{slug(name)}"


def dashboard_folder(group: str, file_name: str) -> str:
    return f"dashboards/{slug(group)}/{slug(file_name)}"


def group_of(page: str) -> str | None:
    """Returns the slug of the group that a dashboard's page is in. Other pages have none."""
    return page.split("/")[1] if page.startswith("dashboards/") else None


def page_of(folder: str) -> str:
    return f"{folder}/index.html"


def page_id(page: str) -> str:
    """Returns a name for a page that does not give its address away."""
    return _digest(page.encode())


def report_of(folder: str) -> str:
    return f"{folder}/report.json"


def hashed(path: str, content: bytes) -> str:
    """Puts a digest of the content before the extension, so that a page can only meet its own data."""
    stem, _, extension = path.rpartition(".")
    return f"{stem}.{_digest(content)}.{extension}"


def is_hashed(path: str) -> bool:
    """Tells whether the file at this path never changes, and so may be cached for good."""
    return _HASHED_FILE.fullmatch(path) is not None


def _digest(content: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(content)
