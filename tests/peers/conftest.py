"""The peers that several modules share. Each is started once, when a test first asks for it."""

from contextlib import ExitStack
from functools import cache, partial

import pytest

pytest.register_assert_rewrite("harness", "manual")

import harness  # noqa: E402
import upstreams  # noqa: E402
from harness import HERE, run  # noqa: E402


@pytest.fixture(scope="session")
def url_of():
    """Gives the URL of one of `upstreams.SERVERS`."""
    with ExitStack() as running:
        yield cache(lambda name: running.enter_context(upstreams.start(name)))


@pytest.fixture
def folder(tmp_path):
    """Writes manifests: `folder({"url": ...}, tool(...), ...)`."""
    return partial(harness.write_folder, tmp_path / "manifests")


@pytest.fixture(scope="session")
def crm(url_of):
    """manifests/served, in front of the Python SDK's server."""
    return harness.Folder(HERE / "manifests/served", {"CRM_URL": url_of("python")})


@pytest.fixture(scope="session")
def service(crm):
    """`toolgate serve` on those manifests."""
    with crm.serve() as process:
        yield process


@pytest.fixture(scope="session")
def token():
    """The login of a user who may call all of those tools but `crm.payroll`."""
    return harness.login(roles=["reader"])


@pytest.fixture
def repository(tmp_path):
    """A git repository with one commit, whose hash is always the same."""
    path = tmp_path / "repository"
    path.mkdir()
    (path / "notes.txt").write_text("sample\n")
    author = {"NAME": "Sample Author", "EMAIL": "a@example.com", "DATE": "2026-01-01T12:00:00Z"}
    env = {f"GIT_{role}_{k}": v for role in ("AUTHOR", "COMMITTER") for k, v in author.items()}
    env["GIT_CONFIG_GLOBAL"] = "/dev/null"
    for step in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Add the notes"]):
        run("git", *step, cwd=path, env=env)
    return path


@pytest.fixture
def revoke(url_of):
    """Revokes every OAuth token, and gives a record of each one issued since the last time."""

    def revoke():
        return harness.http(f"{url_of('oauth')}/test/revoke", body={})[1]["issued"]

    revoke()
    return revoke


@pytest.fixture(scope="session")
def orders_example(url_of):
    """The token exchange recipe, in front of Authlib."""
    env = {
        "ORDERS_URL": f"{url_of('oauth')}/api",
        "TOKEN_URL": f"{url_of('oauth')}/oauth/token",
        "ORDERS_CLIENT_SECRET": harness.CLIENT_SECRET,
    }
    return harness.Folder(harness.EXAMPLES / "token-exchange", env)
