"""The page in a stock Firefox, which Playwright cannot drive. WebDriver BiDi can, on the loopback interface."""

import json
import os
import re
import subprocess
import time
from contextlib import contextmanager

from amiss.plans import Plan, propose
from amiss.views.page import render

QUIET = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 0,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "browser.safebrowsing.downloads.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


@contextmanager
def opened(firefox, folder):
    """Start Firefox on the page in `folder`, and give a function that runs a script in it and one that reloads it."""
    from websockets.sync.client import connect

    preferences = QUIET | {"browser.download.folderList": 2, "browser.download.dir": str(folder)}
    (profile := folder / "profile").mkdir(exist_ok=True)
    (profile / "user.js").write_text("".join(f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in preferences.items()))
    command = [firefox, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    environment = os.environ | {"HOME": str(folder), "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"ws://127\.0\.0\.1:\d+", line)))
            with connect(f"{address}/session", proxy=None, open_timeout=60) as socket:

                def call(method, **params):
                    socket.send(json.dumps({"id": 1, "method": method, "params": params}))
                    reply = json.loads(socket.recv(timeout=60))
                    assert reply["type"] == "success", reply
                    return reply["result"]

                def run(script):
                    target = {"context": tab}
                    ran = call(
                        "script.evaluate", expression=script, target=target, awaitPromise=True, userActivation=True
                    )
                    assert ran["type"] == "success", ran
                    return ran["result"].get("value")

                call("session.new", capabilities={})
                tab = call("browsingContext.create", type="tab")["context"]
                call("browsingContext.navigate", context=tab, url=(folder / "report.html").as_uri(), wait="complete")
                yield run, lambda: call("browsingContext.reload", context=tab, wait="complete")
                call("browser.close")
            process.communicate(timeout=60)
        finally:
            process.kill()


def test_decisions_outlast_a_reload_and_a_restart_and_reach_the_plan(program, gallery, tmp_path):
    firefox = program("firefox-esr", "firefox")
    (tmp_path / "report.html").write_text(render(gallery, propose(gallery)), encoding="utf-8")
    effect = "document.querySelector('.effect').value"
    with opened(firefox, tmp_path) as (run, reload):
        assert run(effect) == "90 cells changed, 0 rows dropped"
        run("""
            document.querySelector(".asked [value=no]").click();
            for (const [control, value, event] of [["select", "drop", "change"], ["textarea", "é\\ntwo", "input"]]) {
                Object.assign(document.querySelector(`#f1 ${control}`), { value }).dispatchEvent(new Event(event));
            }
        """)
        reload()
        assert run(effect) == "up to 720 cells changed, 1 row dropped"

    with opened(firefox, tmp_path) as (run, _):
        run("document.querySelector('.download').click()")
        path, deadline = tmp_path / "plan.toml", time.monotonic() + 30
        while not (path.exists() and path.stat().st_size) and time.monotonic() < deadline:
            time.sleep(0.05)
    entries = Plan.load(path).entries
    assert (entries[1].action, entries[1].reason, entries[-1].answer) == ("drop", "é\ntwo", "no")
