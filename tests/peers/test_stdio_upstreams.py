"""Published stdio servers as toolgate's children."""

import pytest

from harness import (
    HERE,
    PYTHON_SDK1,
    Folder,
    caller,
    processes_naming,
    tool,
)
from upstreams import SDK_SERVER


def stdio(*command, **settings):
    return {"transport": "stdio", "command": command} | settings


@pytest.mark.parametrize("protocol", ["2026-07-28", "2025-11-25", "2024-11-05"])
def test_a_child_is_spoken_to_in_the_revision_that_is_set(folder, protocol):
    upstream = stdio("python", SDK_SERVER, "stdio", protocol=protocol)
    tools = folder(upstream, tool("revision", ["$.revision"]))
    assert tools.call("revision") == {"revision": protocol}


@pytest.mark.parametrize(
    "program", ["mcp-server-time", PYTHON_SDK1 / "mcp-server-time"], ids=["current", "sdk1"]
)
def test_mcp_server_time_answers_with_no_revision_set(folder, program):
    now = tool("get_current_time", ["$['timezone','is_dst']"], timezone="string")
    result = folder(stdio(program), now).call("get_current_time", {"timezone": "Asia/Tokyo"})
    assert result == {"timezone": "Asia/Tokyo", "is_dst": False}


def test_mcp_server_git_behind_a_wrapper_leaves_no_orphan(folder, repository):
    # Like npx and uvx, the shell stays on as the server's parent.
    upstream = stdio("sh", "-c", 'mcp-server-git --repository "$0"; exit', repository)
    target = {"tool": "git_status", "arguments": {"repo_path": repository}}
    result = folder(upstream, tool("status", "text", target)).call("status")
    assert "On branch main" in result["text"]
    assert processes_naming(repository) == []


def test_server_filesystem_reads_inside_its_folder_only(folder, tmp_path):
    shared = tmp_path / "shared"
    shared.mkdir()
    (shared / "note.txt").write_text("第一行\nsecond line\n")
    (shared / "item.json").write_text('{"id": 7, "cost": 3}')
    (tmp_path / "private.txt").write_text("private")
    tools = folder(
        stdio("mcp-server-filesystem", shared),
        tool("read", "text", {"tool": "read_text_file"}, path="string"),
        tool("item", ["$.id"], {"tool": "read_text_file"}, path="string"),
    )
    assert tools.call("read", {"path": f"{shared}/note.txt"}) == {"text": "第一行\nsecond line\n"}
    assert tools.call("item", {"path": f"{shared}/item.json"}) == {"id": 7}
    assert tools.error("read", {"path": f"{tmp_path}/private.txt"})["code"] == "upstream_error"
    assert processes_naming(shared) == []


def test_server_memory_keeps_users_apart_and_writes_only_when_allowed(tmp_path):
    env = {"MEMORY_DIR": tmp_path, "TOOLGATE_ALLOW_SENSITIVE": "memory"}
    memory = Folder(HERE / "manifests/memory", env)
    assert memory.error("memory.remember", {"topic": "tea"})["code"] == "unknown_tool"

    writing = {"TOOLGATE_ALLOW_SENSITIVE": "memory,memory.remember"}
    tea = {"entities": [{"name": "tea"}]}
    assert memory.call("memory.remember", {"topic": "tea"}, env=writing) == tea
    assert memory.call("memory.recall") == tea
    assert memory.call("memory.recall", who=caller("u2")) == {"entities": []}
    assert [file.name for file in tmp_path.iterdir()] == ["north.u1.jsonl"]
