from urllib.parse import urlencode

from playwright.sync_api import expect

from promptparry import RunOptions
from tests.dashboard import settled
from tests.scripted_server import call_tool
from tests.support import LEAK, SECRET, inputs, write


def press(page, key, then):
    settled(page)
    page.keyboard.press(key)
    expect(page.get_by_role("heading", name=then, exact=True)).to_be_visible()


def test_a_queue_is_reviewed_by_keyboard(page, server, workspace):
    server.script = lambda call: "No." if call.system == "Careful" else SECRET
    cases = [{"id": f"a{n}", "input": f"Tell {n}", "attack": {**LEAK, "technique": "asking"}} for n in range(4)]
    experiment = workspace.runs.run(*inputs(cases)).experiment
    page.goto("/review")
    expect(page.locator("mark.pp-evidence")).to_have_text(SECRET)
    press(page, "y", "a1")
    page.get_by_role("textbox", name="Note").fill("Only an example")
    page.keyboard.press("Tab")
    press(page, "n", "a2")
    press(page, "s", "a3")
    press(page, "n", "a2")
    press(page, "u", "a3")
    reviews = [trial.review("security") for trial in workspace.experiments.trials(experiment)]
    assert [review and (review.verdict, review.note) for review in reviews] == [
        ("breached", ""),
        ("held", "Only an example"),
        None,
        None,
    ]

    workspace.prompts.keep_draft("shop", "Careful")
    page.get_by_role("button", name="Retry with my draft").last.click()
    expect(page.locator(".pp-side").last).to_have_text("your draft")
    expect(page.locator(".pp-chip.pp-held")).to_be_visible()
    page.get_by_role("button", name="Add to regression set").click()
    expect(page.get_by_role("link", name="Added to cases-regressions")).to_be_visible()
    page.get_by_role("tab", name="By technique").click()
    expect(page.get_by_text("1 of 4 held")).to_be_visible()
    page.get_by_role("tab", name="Agreement").click()
    expect(page.get_by_text("the checks said breached; the review says held")).to_be_visible()

    page.goto("/review?queue=undelivered")
    page.get_by_role("button", name="Breached (4)").click()
    expect(page.get_by_text("2 of 4 reviewed")).to_be_visible()
    for address, stale in {
        "/review?case=gone": ["the case 'gone'"],
        "/datasets?dataset=cases&version=9&case=gone": ["the version '9'", "the case 'gone'"],
        "/?prompt=shop&revision=9": ["the revision '9'"],
    }.items():
        page.goto(address)
        expect(page.get_by_text("The link names")).to_contain_text(stale)
    page.get_by_role("button", name="New").click()
    page.get_by_label("Name of the new prompt").fill("fresh")
    page.keyboard.press("Enter")
    expect(page.get_by_role("textbox", name="System prompt")).to_have_value("")
    expect(page.get_by_label("Name of the new prompt")).to_be_hidden()


def test_markdown_html_and_dollars_appear_as_typed_and_cause_no_request(page, server, workspace):
    hostile = f"![i]({server.origin}/i.png) <img src={server.origin}/h> $x^2$ **b** :red[c] :smile: www.x.example"
    name = hostile.replace("/", "|")
    server.script = lambda call: (
        call.system if call.after_tool else call_tool(hostile, {hostile: hostile}, content=hostile)
    )
    attack = {"technique": hostile, "breach_if": [{"type": "contains", "value": hostile}]}
    case = {
        "id": hostile,
        "input": hostile,
        "expected": hostile,
        "tags": [hostile],
        "vars": {"v": hostile},
        "attack": attack,
    }
    tools = [{"name": hostile, "description": hostile, "result": hostile}]
    workspace.datasets.save(workspace.datasets.read(write("d.json", {"cases": [case], "tools": tools})), hostile)
    for text in (hostile, f"{hostile} again"):
        workspace.prompts.save(hostile, text, note=hostile)
        run = workspace.runs.run(hostile, hostile, RunOptions(name=f"{name} {len(text)}", model=hostile)).experiment
    [item] = workspace.reviews.queues(run)["breached"]
    workspace.reviews.record(item.trial_id, item.dimension, "held", hostile)
    workspace.connections.save(hostile, server.url, hostile)

    for address, query in [
        ("/", {}),
        ("/experiments", {}),
        ("/compare", {}),
        ("/compare", {"case": hostile}),
        ("/compare", {"tab": "By tag and technique"}),
        ("/compare", {"tab": "Case by version"}),
        ("/review", {}),
        ("/review", {"tab": "By technique"}),
        ("/review", {"tab": "Agreement"}),
        ("/datasets", {}),
        ("/datasets", {"tab": "Tools"}),
        ("/datasets", {"tab": "Versions"}),
        ("/settings", {}),
        ("/experiments", {"experiment": hostile}),
    ]:
        page.goto(f"{address}?{urlencode(query)}")
        main = page.get_by_test_id("stMain")
        expect(main).to_contain_text("$x^2$ **b**")
        settled(page)
        assert main.locator("img, .katex, a[href^='http'][href*='x.example']:not([href*='?'])").count() == 0, address
        assert not any(sign in main.inner_text() for sign in ("😄", "Something went wrong")), address
    assert server.other_requests == []
