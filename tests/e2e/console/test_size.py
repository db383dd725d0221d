"""A full inbox and large calls. `big_audit.py` does the same for the audit."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from console.browser import button, expect, is_too_wide, link
from support.rpc import pb

MEBIBYTE = 1 << 20


def test_a_thousand_open_approvals(pod, page):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: pod.ask(args={"n": n}), range(999)))
    last = pod.ask(args={"n": "last"})
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(link(pod))
    expect(page.locator(".summary")).to_have_text("1,000 waiting")
    page.locator(".row").last.click()
    expect(page.locator(".card .listing")).to_contain_text("last")
    page.locator(".approve").click()
    expect(page.locator(".summary")).to_have_text("999 waiting")
    assert pod.get(last).state == pb.APPROVAL_STATE_APPROVED
    assert sum(url.endswith("/card") for url in fetched) < 10

    page.keyboard.type("R\n")
    expect(page.locator(".row.finished")).to_have_count(1000)


@pytest.mark.parametrize("separator", ["\n", ""], ids=["many lines", "one line"])
def test_a_mebibyte_preview_can_be_read_to_its_end_and_approved(pod, page, separator):
    after = "".join(f"{n:015}{separator or ' '}" for n in range(MEBIBYTE // 16))[:-7] + "the end"
    asked = pod.ask(args={"n": 1}, preview={"before": "", "after": after})
    page.goto(link(pod, approval=asked))
    diff = page.locator(".diff")
    expect(diff).to_contain_text("000000000000001")
    assert len(diff.text_content()) < MEBIBYTE / 10
    expect(page.get_by_role("group", name="Arguments")).to_be_attached()
    diff.evaluate("box => box.scrollTo(0, box.scrollHeight)")
    expect(diff).to_contain_text("the end")
    assert not is_too_wide(page)
    button(page, "Approve").click()
    expect(page.locator(".standing")).to_contain_text("Approved")
    expect(diff).to_contain_text("the end")
