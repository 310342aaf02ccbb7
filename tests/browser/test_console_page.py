"""What the console keeps, forgets and selects."""

from tests.support import walk


def test_a_draft_outlasts_the_page_and_a_result_not_its_run(visit, load):
    first, second = (load([walk("sab"), walk("sa"), walk("sc")]).info.name for _ in range(2))
    screen = visit(run=first, page="Console")
    page = screen.page
    query, parameters = page.get_by_label("Cypher"), page.get_by_label("More parameters")
    draft = ("RETURN $text AS state, 1.87e-16 AS tiny", '{"text": "a"}')

    query.fill(draft[0])
    parameters.fill(draft[1])
    screen.go("Explore")
    screen.go("Console")
    assert (query.input_value(), parameters.input_value()) == draft
    screen.changing(lambda: query.fill(draft[0] + " // unsent"))
    page.reload()
    screen.settle()
    assert (query.input_value(), parameters.input_value()) == (draft[0] + " // unsent", draft[1])

    query.fill(draft[0])
    page.get_by_role("button", name="Run").click()
    page.locator("canvas td", has_text="1.87e-16").wait_for(state="attached")
    for way, count in (("through", 2), ("ending in", 1)):
        screen.changing(page.get_by_role("button", name=f"trajectories {way} these states").click)
        assert screen.selected == count
        screen.go("Console")
    screen.choose("Run", second)
    assert "1 row" not in screen.text() and page.get_by_role("button", name="CSV").count() == 0
