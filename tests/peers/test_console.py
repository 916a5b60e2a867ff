"""The console in a real browser: the Chromium on the PATH, or the one that CHROMIUM names."""

import json
import os
import re
import shutil
import signal

import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

import harness
import shop as sample_shop

QUIET = ["--disable-gpu", "--disable-quic", "--disable-component-update", "--disable-sync"]
MARKUP = '<img src="x"><b>bold</b> & <script>document.title = 1</script>'
ADMIN = harness.login(roles=["sales", "admin"])


@pytest.fixture(scope="module")
def browser():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "the console's tests need chromium on the PATH"
    expect.set_options(timeout=harness.PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    """A page that must raise no error, break no policy, and ask nothing of another origin."""
    permissions = ["clipboard-read", "clipboard-write"]
    size = {"width": 1360, "height": 860}
    with browser.new_context(permissions=permissions, viewport=size) as context:
        context.set_default_timeout(harness.PATIENCE * 1000)
        page, problems, origins = context.new_page(), [], set()
        page.on("pageerror", problems.append)
        page.on("console", lambda said: problems.append(said.text))
        page.on("request", lambda request: origins.add(request.url.split("/")[2]))
        yield page
    assert [said for said in problems if "Failed to load resource" not in str(said)] == []
    assert len(origins) == 1


@pytest.fixture
def shop(tmp_path):
    with sample_shop.served(tmp_path) as shop:
        yield shop


@pytest.fixture
def visit(page, shop):
    """Signs in, and goes to an address within the console."""

    def visit(address=""):
        page.goto(f"{shop.console}/#token={ADMIN}")
        expect(page.get_by_text("north / u1")).to_be_visible()
        page.goto(f"{shop.console}/#/{address}")

    return visit


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def hold(page, pattern):
    """Keeps matching requests from being sent, and gives the list that they wait in."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    return held


def save_tools(shop, *tools):
    """Adds read-only tools to `crm`, in one step."""
    common = yaml.safe_load((shop.folder / "tools.yaml").read_text().split("---")[0])
    draft = shop.folder / ".draft"
    draft.write_text("\n---\n".join(json.dumps(common | tool) for tool in tools))
    draft.replace(shop.folder / "more.yaml")


def test_the_demos_link_signs_in_and_leaves_no_token_in_the_address(page, tmp_path):
    command = [harness.TOOLGATE, "demo", "--serve", "--listen", "127.0.0.1:0"]
    with harness.background(*command, cwd=tmp_path) as demo:
        page.goto(demo.says(r"(http://\S+#token=\S+)\n")[1])
        expect(region(page, "Upstreams")).to_contain_text("payroll.list.query")
        assert "token" not in page.url
        assert (page.context.cookies(), page.evaluate("localStorage.length")) == ([], 0)
        page.reload()
        page.get_by_role("link", name="Tools").click()
        page.get_by_role("option", name="xiaoqu.agent_list").click()
        expect(page.get_by_role("heading", name="xiaoqu.agent_list")).to_be_visible()
        page.get_by_role("link", name="Try it").click()
        page.get_by_role("button", name="Call").click()
        expect(region(page, "What the model gets")).to_contain_text("*******")
        page.get_by_role("link", name="Workbench").click()
        page.get_by_label("Locked output schema").select_option("property.list.query")
        expect(page.get_by_role("treeitem").filter(has_text="doorCode")).to_be_visible()

        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Login token")).to_be_focused()
        assert page.evaluate("sessionStorage.length") == 0


def test_the_form_lets_in_only_an_admin_and_says_why(page, shop):
    page.goto(shop.console)
    for token, said in [
        ("nonsense", "Not signed in"),
        (harness.login(roles=["sales"]), "needs the capability toolgate.admin"),
        (f' "Bearer {ADMIN}" ', "north / u1"),
    ]:
        page.get_by_label("Login token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_text(said)).to_be_visible()


def test_one_list_shows_each_upstreams_state_and_retries_a_failed_sync(page, shop, visit):
    harness.invoke(shop.service, "helpdesk.ticket_list", ADMIN)
    visit()
    for name, said in {
        "archive": "off.*its manifest disables it",
        "billing": "rest.*enabled.*no calls yet.*closed",
        "crm": "streamable-http.*synced.*Not exposed.*customer.delete.*payroll.get",
        "helpdesk": "unreachable.*sync failed.*Retry.*503",
        "inventory": r"drifted.*Breaks.*inventory.stock.*total.*stock.reserve is new",
    }.items():
        expect(page.locator(f"[data-upstream={name}]")).to_contain_text(re.compile(said))
    helpdesk = page.locator("[data-upstream=helpdesk]")
    expect(helpdesk).to_have_class("greyed")

    shop.down.clear()
    helpdesk.get_by_role("button", name="Retry").press("Enter")
    expect(helpdesk).to_contain_text("synced")
    expect(helpdesk).not_to_have_class("greyed")
    expect(helpdesk.get_by_role("button")).to_be_focused()


def test_a_rejected_reload_shows_its_diagnostics_until_it_is_mended(page, shop, visit):
    visit("audit")
    save_tools(shop, {"name": "crm.more", "readonly": True})
    page.get_by_role("link", name="See why").click()
    findings = region(page, "Why the last edit is not live")
    expect(findings).to_contain_text(re.compile("unknown-key.*more.yaml:1:.*readonly.*readOnly"))
    save_tools(shop, {"name": "crm.more"})
    expect(page.get_by_text("Reload rejected")).to_be_hidden()
    expect(page.get_by_text("1 applied, 1 rejected")).to_be_visible()


def test_a_tool_shows_what_it_takes_needs_and_exposes_and_how_it_has_fared(page, shop, visit):
    harness.invoke(shop.service, "crm.customer_list", ADMIN)
    harness.invoke(shop.service, "crm.customer_list", harness.login())
    visit("tools?tool=crm.customer_list")
    expect(region(page, "The chosen tool")).to_contain_text(
        re.compile("crm.read.*customer:read.*sales-assistant.*tool-manifests/tools.yaml:1")
    )
    expect(region(page, "Parameters")).to_contain_text(re.compile("maxLength 50.*gold, silver"))
    expect(region(page, "Exposed fields")).to_contain_text("$.items[*].mobilemasked: last4")
    expect(page.get_by_role("figure", name="Calls").locator("strong")).to_have_text("2")
    expect(page.get_by_role("figure", name="Errors")).to_contain_text("50.0%")
    expect(page.get_by_role("figure", name="Latency")).to_contain_text("slowest")
    page.get_by_role("option", name="archive.search").click()
    expect(region(page, "The chosen tool")).to_contain_text("its upstream archive is disabled")

    page.get_by_role("link", name="Audit").click()
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_label("Which calls").select_option("failed")
    expect(page.locator("tbody tr")).to_have_text([re.compile("forbidden.*capability crm.read")])


def test_ten_thousand_tools_are_searched_and_walked_by_keyboard(page, shop, visit):
    bare = {"parameters": {"type": "object"}, "projection": ["$.total"]}
    save_tools(shop, *(bare | {"name": f"crm.bulk_{number:05}"} for number in range(10_000)))
    visit("tools")
    expect(page.get_by_text("10,007 tools")).to_be_visible()
    assert page.get_by_role("option").count() < 50
    page.keyboard.press("/")
    page.keyboard.type("BULK 0999")
    expect(page.get_by_text("11 of 10,007")).to_be_visible()
    for key in ["ArrowDown", "PageDown", "ArrowUp"]:
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="crm.bulk_09998")).to_be_visible()

    page.get_by_label("Search tools").fill("")
    page.get_by_role("listbox").press("End")
    expect(page.get_by_role("option", name="archive.search")).to_be_in_viewport()
    page.get_by_label("Search tools").fill("带看")
    page.keyboard.press("Enter")
    expect(region(page, "The chosen tool")).to_contain_text("按客户和日期查询")


def test_trying_a_tool_shows_each_step_and_only_the_projection_digit_for_digit(page, shop, visit):
    visit("tools?tool=crm.customer_list&tab=try")
    page.get_by_label("keyword").fill('李"')
    page.get_by_label("tier").select_option("gold")
    page.get_by_label("after").fill("9007199254740993")
    with page.expect_response("**/try?*") as answer:
        page.keyboard.press("Enter")
    stages = ["authorize", "validate", "map", "admit", "token", "session", "upstream", "project"]
    expect(region(page, "Steps").locator("li strong")).to_have_text(stages)
    shown = json.loads(region(page, "What the model gets").locator("pre").inner_text())
    assert shown["items"] == [
        {"id": sample_shop.LONG_ID, "name": "示例客户", "mobile": "*******5678"}
    ]
    assert shop.calls == [{"keyword": '李"', "tier": "gold", "after": 9007199254740993}]
    assert not re.search("idCard|SAMPLE|13800005678", answer.value.text())

    page.get_by_label("after").fill("soon")
    page.keyboard.press("Enter")
    expect(region(page, "Steps").locator("li.bad")).to_contain_text("validate")
    expect(region(page, "What the model gets")).to_contain_text(re.compile("after.*integer"))
    expect(region(page, "Recent calls").locator("tbody tr")).to_have_count(2)


def test_the_form_follows_references_and_nesting_and_turns_into_json(page, shop, visit):
    visit("tools?tool=crm.visit_search&tab=try")
    page.get_by_label("客户").fill("示例")
    page.get_by_label("from").fill("2026-01-01")
    page.get_by_label("stores").fill("[1, 9007199254740993]")
    page.get_by_label("closed").select_option("true")
    page.get_by_label("As JSON", exact=True).check()
    page.get_by_role("button", name="Call").click()
    expect(region(page, "What the model gets")).to_contain_text('"total": 1')
    period, stores = {"from": "2026-01-01"}, [1, 9007199254740993]
    assert shop.calls == [{"客户": "示例", "period": period, "stores": stores, "closed": True}]


def test_a_write_is_sent_only_after_a_yes(page, shop, visit):
    visit("tools?tool=billing.refund&tab=try")
    page.get_by_role("button", name="Call…").press("Enter")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Call…").click()
    page.get_by_role("button", name="Make the call").click()
    expect(region(page, "What the model gets")).to_contain_text('"total": 1')
    assert len(shop.calls) == 1


def test_going_back_closes_the_question_before_a_write(page, shop, visit):
    visit("tools?tool=crm.customer_list")
    page.get_by_role("link", name="Try it").click()
    page.get_by_role("option", name="billing.refund").click()
    page.get_by_role("button", name="Call…").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(page.locator("dialog")).to_have_count(0)
    page.get_by_role("link", name="Audit").click()
    expect(page.get_by_text("No tool has been called yet")).to_be_visible()
    assert shop.calls == []


def test_a_sent_calls_outcome_waits_for_whoever_left_its_page(page, shop, visit):
    def leave_and_return():
        page.get_by_role("option", name="crm.customer_list").click()
        expect(page.get_by_label("keyword")).to_be_visible()
        page.get_by_role("option", name="billing.refund").click()
        expect(page.get_by_role("heading", name="billing.refund")).to_be_visible()

    visit("tools?tool=billing.refund&tab=try")
    held = hold(page, "**/try?*")
    page.get_by_role("button", name="Call…").click()
    page.get_by_role("button", name="Make the call").click()
    leave_and_return()
    expect(region(page, "Steps")).to_contain_text("has been sent")
    expect(page.get_by_role("button", name="Call…")).to_be_disabled()

    page.get_by_role("link", name="Audit").click()
    held.pop().continue_()
    expect(page.locator("tbody tr")).to_contain_text("billing.refund")
    page.get_by_role("link", name="Tools").click()
    expect(region(page, "What the model gets")).to_contain_text('"total": 1')
    leave_and_return()
    expect(region(page, "What the model gets")).to_contain_text('"total": 1')
    assert (len(shop.calls), held) == (1, [])


def test_an_outcome_is_shown_even_where_its_tool_cannot_be(page, shop, visit):
    visit("tools?tool=billing.refund&tab=try")
    page.get_by_role("button", name="Call…").click()
    shop.service.stop()
    page.get_by_role("button", name="Make the call").click()
    page.get_by_role("option", name="crm.customer_list").click()
    expect(page.get_by_role("heading", name="crm.customer_list")).to_be_visible()
    page.get_by_role("option", name="billing.refund").click()
    expect(region(page, "The chosen tool")).to_contain_text(re.compile("Not shown.*may or may not"))


def test_typed_arguments_outlast_other_tabs_other_tools_and_a_reload(page, shop, visit):
    save_tools(shop, {"name": "crm.more"})
    visit("tools?tool=crm.more&tab=try")
    page.get_by_label("keyword").fill("kept")
    page.get_by_role("link", name="Details").click()
    expect(region(page, "Parameters")).to_be_visible()
    page.get_by_role("link", name="Try it").click()
    expect(page.get_by_label("keyword")).to_have_value("kept")
    page.get_by_role("option", name="crm.customer_list").click()
    expect(page.get_by_label("keyword")).to_have_value("")
    page.get_by_role("option", name="crm.more").click()
    expect(page.get_by_label("keyword")).to_have_value("kept")
    save_tools(shop, {"name": "crm.more", "description": "Reworded."})
    expect(region(page, "The chosen tool")).to_contain_text("Reworded.")
    expect(page.get_by_label("keyword")).to_have_value("kept")


def test_while_a_tool_loads_the_last_ones_form_takes_nothing(page, visit):
    visit("tools?tool=crm.customer_list&tab=try")
    page.get_by_label("keyword").fill("mine")
    hold(page, "**/tool?*")
    page.get_by_role("option", name="crm.visit_search").click()
    page.get_by_label("keyword").press_sequentially("stray")
    expect(page.get_by_label("keyword")).to_have_value("mine")


def test_a_tool_says_that_it_has_drifted_until_its_upstream_is_mended(page, shop, visit):
    visit()
    page.get_by_role("link", name="inventory.stock").click()
    expect(page.get_by_role("alert")).to_contain_text(re.compile(r"Drifted.*stock.get.*\$.total"))
    shop.tools["inventory"] = [sample_shop.offer("stock.get", total="integer")]
    harness.http(f"{shop.console}/console/api/sync?upstream=inventory", ADMIN, {})
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.get_by_role("heading", name="inventory.stock")).to_be_visible()


def test_audit_shows_only_the_admins_own_tenant(page, shop):
    env = {"SHOP_URL": f"http://127.0.0.1:{shop.server_port}", "SHOP_KEY": sample_shop.KEY}
    flags = ["--admin-listen", "127.0.0.1:0", "--audit-caller"]
    with harness.Folder(shop.folder, env).serve(*flags) as service:
        for token in [None, harness.login("u2", "south"), ADMIN]:
            harness.invoke(service, "crm.customer_list", token)
        page.goto(f"{service.admin_url()}/#token={ADMIN}")
        page.get_by_role("link", name="Audit").click()
        callers = region(page, "Recent calls").locator("[data-column=Caller]")
        expect(callers).to_have_text(["north / u1"])


def test_the_workbench_turns_ticks_into_yaml_that_gives_the_same_result(page, shop, visit):
    visit("workbench")
    before = sorted(shop.folder.iterdir())
    page.get_by_label("Sample result").fill('{"total":\n 1,,}')
    expect(page.get_by_role("alert")).to_contain_text("line 2")
    page.get_by_label("Sample result").fill(json.dumps(sample_shop.RESULT, indent=2))
    page.get_by_label("$.total", exact=True).focus()
    for key in ["Space", "ArrowDown", "Space", "End", "Space", "ArrowUp", "Tab"]:
        page.keyboard.press(key)
    expect(page.get_by_label("How $.items[*].mobile passes")).to_be_focused()
    expect(region(page, "YAML")).to_contain_text(re.compile(r"mobile\s+mask: redact\s*$"))
    page.keyboard.press("Home")
    page.keyboard.press("ArrowDown")
    output = region(page, "What the model gets")
    expect(output).to_contain_text("*******5678")
    expect(output).to_contain_text("21 B saved")
    shown = json.loads(output.locator("pre").inner_text())
    assert shown["items"][0]["id"] == str(sample_shop.LONG_ID)
    page.get_by_role("button", name="Copy YAML").click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert (sorted(shop.folder.iterdir()), shop.calls) == (before, [])

    save_tools(shop, {"name": "crm.drafted"} | yaml.safe_load(copied))
    result = harness.wait_for(
        lambda: harness.invoke(shop.service, "crm.drafted", ADMIN)[1].get("result"), "the reload"
    )
    assert result == shown


def test_the_workbench_starts_from_a_locked_schema(page, visit):
    visit("workbench")
    page.get_by_label("Locked output schema").select_option("customer.list")
    expect(page.get_by_role("treeitem").filter(has_text="personal")).to_have_count(2)
    page.get_by_role("button", name="Tick all").click()
    expect(region(page, "YAML")).to_contain_text("$.items[*]['id','name']")
    expect(region(page, "What the model gets")).to_contain_text('"idCard": "***"')


def test_markup_from_a_manifest_an_upstream_a_caller_or_a_sample_stays_text(page, shop, visit):
    properties = {MARKUP: {"enum": [MARKUP], "description": MARKUP}}
    texts = {"title": MARKUP, "description": MARKUP, "parameters": {"properties": properties}}
    save_tools(shop, {"name": "crm.marked"} | texts)
    shop.tools["crm"].append(sample_shop.offer(MARKUP))
    harness.invoke(shop.service, "%3Cb%3Ebold%3C%2Fb%3E", ADMIN)

    def stays_text(name, text=MARKUP):
        expect(region(page, name)).to_contain_text(text)
        assert page.locator("main :is(img, b, script)").count() == 0

    visit()
    page.locator("[data-upstream=crm]").get_by_role("button", name="Check").click()
    stays_text("Upstreams")
    stays_text("Refused or failed", "<b>bold</b>")
    page.goto(f"{shop.console}/#/tools?tool=crm.marked")
    stays_text("Parameters")
    page.get_by_role("link", name="Workbench").click()
    page.get_by_label("Sample result").fill(json.dumps({MARKUP: "<b>bold</b>", "id": 1}))
    stays_text("Fields")
    page.get_by_role("button", name="Tick all").click()
    stays_text("What the model gets", "<b>bold</b>")


def test_the_theme_follows_the_system_until_one_is_chosen(page, visit):
    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour)[0]) < 128

    visit()
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.get_by_label("Theme").select_option("light")
    page.reload()
    assert not is_dark()


def test_no_page_is_wider_than_a_phone(page, shop, visit):
    page.set_viewport_size({"width": 375, "height": 700})
    harness.invoke(shop.service, "crm.visit_search", ADMIN)
    visit()
    for address, said in [
        ("", "invalid_arguments"),
        ("tools?tool=crm.visit_search", "Exposed fields"),
        ("tools?tool=crm.visit_search&tab=try", "As JSON"),
        ("workbench", "Paste a sample"),
        ("audit", "invalid_arguments"),
    ]:
        page.goto(f"{shop.console}/#/{address}")
        expect(page.get_by_text(said).first).to_be_visible()
        assert page.locator("main").evaluate("main => main.scrollWidth") == 375


def test_a_phone_cuts_no_word_of_the_header_or_the_search(page, visit):
    page.set_viewport_size({"width": 390, "height": 700})
    visit("audit")
    theme, search = page.get_by_label("Theme"), page.get_by_label("Search audit lines")
    search.fill(search.get_attribute("placeholder"))
    assert search.evaluate("input => input.scrollWidth <= input.clientWidth")
    narrow = theme.bounding_box()["width"]
    page.set_viewport_size({"width": 1400, "height": 700})
    assert theme.bounding_box()["width"] == narrow


def test_a_tablet_shows_sync_beside_the_name_and_not_for_rest(page, visit):
    page.set_viewport_size({"width": 820, "height": 1000})
    visit()
    crm = page.locator("[data-upstream=crm]")
    name, sync = crm.locator("th").bounding_box(), crm.get_by_text("synced").bounding_box()
    assert abs(name["y"] - sync["y"]) < name["height"]
    expect(page.locator("[data-upstream=billing] [data-column=Sync]")).to_be_hidden()


def test_it_says_when_the_service_stops_answering(page, shop, visit):
    visit()
    expect(page.get_by_text("No call has been refused")).to_be_visible()
    shop.service.stop()
    expect(page.get_by_role("alert")).to_contain_text("toolgate does not answer")
    expect(region(page, "Upstreams")).to_contain_text("crm")
    expect(page.locator(".facts")).to_contain_text("Serviceunknown")


def test_a_service_that_hangs_is_not_called_ready_until_it_answers(page, shop, visit):
    visit()
    expect(page.locator(".facts")).to_contain_text("Serviceready")
    shop.service.popen.send_signal(signal.SIGSTOP)
    expect(page.locator(".facts")).to_contain_text("Serviceunknown")
    shop.service.popen.send_signal(signal.SIGCONT)
    expect(page.locator(".facts")).to_contain_text("Serviceready")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_views_and_policies_are_shown_as_text_and_bind_the_workbench(page, shop, visit):
    rows = {
        "where": {"tenantId": "${caller.tenant}", "label": MARKUP},
        "anyOf": [
            {"requires": {"dataScopes": ["customer:all"]}},
            {"requires": {"dataScopes": ["customer:store"]}, "where": {"id": "${profile.stores}"}},
        ],
    }
    fields = [
        "$['id','name']",
        {"path": "$.mobile", "mask": "last4", "unmaskFor": {"capabilities": ["pii.read"]}},
        {"path": "$.bonus", "requires": {"capabilities": ["hr.read"]}},
        {"path": "$.referrals[*]", "view": "customer"},
    ]
    documents = [
        {"kind": "View", "name": "customer", "rows": rows, "projection": fields},
        {"kind": "Policy", "name": "company", "tools": ["crm.*"], "neverReturn": ["idCard"]},
    ]
    texts = [json.dumps({"apiVersion": "toolgate/v1"} | document) for document in documents]
    (shop.folder / ".draft").write_text("\n---\n".join(texts))
    (shop.folder / ".draft").replace(shop.folder / "rules.yaml")
    projection = [{"path": "$.items[*]", "view": "customer"}]
    save_tools(
        shop, {"name": "crm.mine", "projection": projection, "audit": {"arguments": ["tier"]}}
    )

    visit("tools")
    page.get_by_label("Search tools").fill("bonus")
    expect(page.locator("[data-tool]")).to_have_text([re.compile("crm.mine")])
    page.get_by_role("option", name="crm.mine").click()
    for name, said in [
        ("Exposed fields", "view customer"),
        ("View customer", "tenantId is the caller's tenant"),
        ("View customer", "the caller holds customer:store and id is in the caller's stores"),
        ("View customer", "<b>bold</b>"),
        ("View customer", "Unmasked for pii.read"),
        ("View customer", "Only for hr.read"),
        ("Policy company", "idCard"),
        ("What its audit lines record", "tier"),
    ]:
        expect(region(page, name)).to_contain_text(said)
    expect(region(page, "View customer").locator("img, b, script")).to_have_count(0)

    page.get_by_role("link", name="Workbench").click()
    page.get_by_role("button", name="try an example").click()
    card = page.get_by_role("treeitem").filter(has_text="idCard")
    expect(card).to_contain_text("the policy company never returns idCard")
    page.get_by_role("button", name="Tick all").click()
    expect(region(page, "YAML")).to_contain_text("mobile")
    expect(region(page, "YAML")).not_to_contain_text("idCard")
    page.get_by_label("The tool's name, for its policies").fill("hr.new")
    card.get_by_role("checkbox").check()
    expect(region(page, "YAML")).to_contain_text("idCard")
