"""Reads the examples out of a page of the docs, and replays its commands."""

import re

from harness import DOCS, run

# `go run` may have to compile the standard library first.
BUILD_PATIENCE = 600


def section(page, heading):
    """The text under the `##` heading that begins so."""
    parts = re.split(r"^## ", (DOCS / page).read_text(), flags=re.M)
    [found] = [part for part in parts if part.startswith(heading)]
    return found


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.M | re.S)


def commands(text):
    """Each `$ command` of the console blocks, with the output that is shown under it."""
    pattern = r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)"
    return [step for block in blocks(text, "console") for step in re.findall(pattern, block, re.M)]


def replay(text, env=None, cwd=DOCS.parent):
    """Runs each command, whose stdout must be as shown. There, `…` stands for any text."""
    steps = commands(text)
    assert steps
    for command, shown in steps:
        done = run("bash", "-c", command, env=env, cwd=cwd, status=None, timeout=BUILD_PATIENCE)
        pattern = ".*".join(map(re.escape, shown.split("…")))
        assert re.fullmatch(pattern, done.stdout, re.S), f"{command}\n{done.stdout}{done.stderr}"
