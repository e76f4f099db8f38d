"""Signing in through nginx, which ends TLS on loopback, as the manual advises for a shared server."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest
import trustme
from playwright.sync_api import expect

from tests.support.builder import ROOT, button, labelled, save, settled, status
from tests.support.machine import free_port, need

pytestmark = pytest.mark.slow

TOKEN = "a-long-token-for-default"


@contextmanager
def nginx(folder, port, upstream, directives):
    program = need(shutil.which("nginx") or shutil.which("/usr/sbin/nginx"), "nginx")
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
    scratch = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log off; {scratch}
          server {{ listen 127.0.0.1:{port} ssl; ssl_certificate tls.pem; ssl_certificate_key tls.pem;
            location / {{ proxy_pass {upstream}; {directives} }} }} }}"""
    )
    with subprocess.Popen([program, "-p", folder, "-c", folder / "nginx.conf", "-e", "stderr"]) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"https://127.0.0.1:{port}"
        finally:
            process.terminate()


@pytest.mark.parametrize("directives", ["", "proxy_set_header Host $http_host;"], ids=["host rewritten", "host kept"])
def test_a_session_behind_a_proxy_is_secure_and_ends_at_sign_out(chromium, serve, project_with, tmp_path, directives):
    port = free_port()
    server = {"hosts": [f"127.0.0.1:{port}"], "tokens": [{"token": TOKEN, "groups": ["default"]}]}
    upstream = str(serve(project_with(server=server)).base_url).rstrip("/")
    with (
        nginx(tmp_path, port, upstream, directives) as address,
        chromium.new_context(ignore_https_errors=True) as context,
    ):
        tab = context.new_page()
        tab.goto(address)
        labelled(tab, "Token").fill(TOKEN)
        button(tab, "Sign in").click()
        settled(tab)
        assert tab.url == f"{address}/g/default/analysis"
        (cookie,) = context.cookies()
        assert (cookie["secure"], cookie["httpOnly"]) == (True, True)

        tab.get_by_role("link", name="New dashboard").click()
        labelled(tab, "Name").fill("Through the proxy")
        save(tab)
        expect(status(tab)).to_contain_text("Saved.")

        button(tab, "Sign out").click()
        expect(tab.locator("h1")).to_have_text("Sign in")
        context.add_cookies([cookie])
        assert tab.goto(address + ROOT).status == 401
