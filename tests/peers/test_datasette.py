"""The Datasette recipes: two tenants' rows behind one service account, in the real Datasette."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from harness import EXAMPLES, Folder, http, invoke, listening, login
from manual import replay, section

EXAMPLE = EXAMPLES / "datasette"
TOKEN = "a-sample-service-token"
TEXTS = ["", "South", "%", "_", "' or 1=1 --", "a&tenant=south", "2,4", "../customers/2", "2"]
VALUES = [*TEXTS, -1, 0, 1, 2, 3, 4, 99, 2.0, 2**64, None, True, [2], {"tenant": "south"}]


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    database = tmp_path_factory.mktemp("datasette") / "crm.db"
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript((EXAMPLE / "customers.sql").read_text())
    command = ["datasette", database, "--metadata", EXAMPLE / "metadata.json", "--port", "0"]
    with listening(*command, env={"DATASETTE_TOKEN": TOKEN}) as server:
        yield {"DATASETTE_URL": server.url, "DATASETTE_TOKEN": TOKEN}


@pytest.mark.parametrize("heading", ["Datasette", "Impersonation"])
def test_the_recipe_prints_what_it_shows(env, heading):
    replay(section("recipes.md", heading), env)


def test_the_service_account_reads_both_tenants(env):
    url = f"{env['DATASETTE_URL']}/crm/customers.json?_shape=array"
    assert {row["tenant"] for row in http(url, TOKEN)[1]} == {"north", "south"}


@pytest.mark.parametrize("filters_upstream", [True, False])
def test_no_argument_reads_the_other_tenants_rows(env, tmp_path, filters_upstream):
    manifests = shutil.copytree(EXAMPLE, tmp_path / "manifests") / "datasette.yaml"
    if not filters_upstream:
        text, query = manifests.read_text(), "  query:\n    tenant: ${caller.tenant}\n"
        assert query in text
        manifests.write_text(text.replace(query, "  query:\n"))
    north, seen = login(roles=["sales"]), set()
    with Folder(manifests.parent, env).serve() as service:
        for tool, names in [
            ("customers.list", ["name", "after", "tenant", "_where"]),
            ("customers.get", ["id"]),
            ("customers.mine", ["_header_x_tenant"]),
        ]:
            for arguments in ({name: value} for name in names for value in VALUES):
                _, answer = invoke(service, tool, north, **arguments)
                if result := answer.get("result"):
                    seen |= {row["name"] for row in result.get("rows", [result])}
                assert "merger" not in json.dumps(answer)
        hidden, missing = (invoke(service, "customers.get", north, id=id) for id in (2, 99))
    assert seen == {"Ada North", "Bo North"}
    assert hidden == missing
    assert hidden[0] == 404
