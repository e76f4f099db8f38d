"""Small sites that are linked like real ones, and what a reader would find wrong with a site."""

import html
import json
import posixpath
import re
from urllib.parse import unquote, urlsplit

from pipeline.publish.files import SiteFile
from pipeline.publish.lock import run_lock
from pipeline.publish.provenance import Input, provenance_of
from pipeline.publish.publisher import publish_files
from pipeline.store.blobs import open_blobs
from reports import paths

_LINK = re.compile(r"""\s(?:href|src|data-src)=["']([^"']*)""")


def small_site(reports, *, style="black", clock="noon"):
    """`reports` gives each feature's number of users."""
    sheet = paths.hashed("static/site.css", style.encode())
    everywhere = [paths.HOME, paths.HEALTH, paths.CHANGES, paths.STATUS_SCRIPT, sheet]
    pages = [paths.page_of(paths.feature_folder(name)) for name in reports]
    files = {
        sheet: style.encode(),
        paths.HOME: _page(paths.HOME, everywhere + pages, sum(reports.values())),
        paths.HEALTH: _page(paths.HEALTH, everywhere, clock),
        paths.STATUS_SCRIPT: clock.encode(),
        paths.STATUS_JSON: json.dumps(clock).encode(),
    }
    for (name, users), page in zip(reports.items(), pages, strict=True):
        folder = posixpath.dirname(page)
        data = paths.hashed(f"{folder}/data/views.js", str(users).encode())
        period = {"start": "2026-10-01T00:00:00Z", "users": {"a": users}}
        files[data] = str(users).encode()
        files[paths.report_of(folder)] = json.dumps({"name": name, "periods": [period]}).encode()
        files[page] = _page(page, [*everywhere, data, paths.report_of(folder)], users)
    return files


def draw_changes(history):
    return {paths.CHANGES: _page(paths.CHANGES, [paths.HOME, *history.pages], history.entries[0].summary)}


def _page(path, links, text):
    folder = posixpath.dirname(path) or "."
    return f"<html>{text}{''.join(f'<a href={posixpath.relpath(to, folder)!r}>' for to in links)}</html>\n".encode()


def site_of(project):
    return open_blobs(project.locate(project.publish))


def store_of(project):
    return open_blobs(project.locate(project.store))


def publish_site(project, files, *, rows=10, lock=None, **options):
    if lock is None:
        with run_lock(project) as lock:
            return publish_site(project, files, rows=rows, lock=lock, **options)
    lazy = {path: file if isinstance(file, SiteFile) else SiteFile.of(file) for path, file in files.items()}
    provenance = provenance_of(project, {"requests": Input(fingerprint=str(rows), rows=rows)})
    return publish_files(project, store_of(project), lock, lazy, provenance, draw_changes, **options)


def contents(project):
    site = site_of(project)
    return {key: site.get(key) for key in site.list() if not key.startswith(".readout")}


def shows(project, files):
    return files.items() <= contents(project).items()


def faults(project):
    """Every half-written page and dead link, on any page, whether or not another links to it."""
    files = contents(project)
    found = []
    for path, data in files.items():
        if path.endswith(".json"):
            json.loads(data)
        if not path.endswith(".html"):
            continue
        if not data.rstrip().endswith(b"</html>"):
            found.append(f"{path} is cut short")
        for link in map(urlsplit, map(html.unescape, _LINK.findall(data.decode()))):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), unquote(link.path)))
            if link.path and not link.scheme and target not in files:
                found.append(f"{path} links to {target}")
    return found
