"""The main jobs in Firefox, by keyboard alone."""

from marionette_driver.keys import Keys

from console.browser import link
from console.firefox import running_firefox
from support.pod import REMEMBER, policy
from support.process import eventually
from support.rpc import pb
from support.sidecar import ALICE


def approve(firefox, within, label):
    firefox.sees(f"{within} .approve[aria-disabled=false]", label)
    firefox.chord(Keys.CONTROL, Keys.SHIFT, Keys.RETURN)


def visit(firefox, name):
    firefox.tab_to("nav a", name, backwards=True)
    firefox.type(Keys.RETURN)
    firefox.sees("h1", name)


def test_an_approver_and_admin_does_each_job(start_pod, tmp_path):
    pod = start_pod(policy(REMEMBER))
    with running_firefox(tmp_path) as firefox:
        driver = firefox.driver
        driver.navigate(link(pod, admin=True))
        firefox.sees(".empty", "Nothing needs you")
        once, lasting = [pod.ask(args={"namespace": name}) for name in ["once", "web"]]
        changed, rejected = [pod.ask("edit", {"text": text}) for text in ["old", "unwanted"]]
        firefox.sees(".summary", "4 waiting")
        assert driver.title == "(4) Sayso"

        firefox.sees(".approve[aria-disabled=false]")
        firefox.tab_to(".approve")
        firefox.type(" " + Keys.RETURN)
        firefox.sees("[role=alert]", "To approve from the keyboard")
        assert pod.get(once).state == pb.APPROVAL_STATE_PENDING
        approve(firefox, ".card", "Approve once")
        firefox.sees(".standing", "Approved")
        assert pod.get(once).state == pb.APPROVAL_STATE_APPROVED

        firefox.type("n")
        firefox.sees(".extras", "Approve for a while")
        firefox.type("w")
        firefox.sees("dialog .phrases", "scale in web")
        approve(firefox, "dialog", "Approve for 15 minutes")
        firefox.sees("body:not(:has(dialog)) .standing", "approved for a while")
        assert list(pod.standing_uses()) == [lasting]

        firefox.type("n")
        firefox.sees(".card", '"old"')
        firefox.type("c")
        firefox.sees("textarea:focus")
        firefox.chord(Keys.CONTROL, "a")
        firefox.type("new" + Keys.TAB + Keys.RETURN)
        firefox.sees("dialog ins", "new")
        approve(firefox, "dialog", "Approve with this change")
        firefox.sees(".card", "A person changed this call")
        ran = pod.check("edit", {"text": "new"}, approval_id=pod.get(changed).changed_to_id)
        assert ran.verdict == pb.VERDICT_ALLOW

        firefox.type("nrnot now" + Keys.RETURN)
        firefox.sees("body:not(:has(dialog)) .standing", "not now")
        assert pod.get(rejected).state == pb.APPROVAL_STATE_REJECTED

        visit(firefox, "Audit")
        firefox.sees(".event", "not now")
        visit(firefox, "Freezes")
        firefox.tab_to("[name=note]")
        firefox.type("an incident" + Keys.RETURN)
        firefox.sees(".freezes", "an incident")
        assert pod.check("restart").verdict == pb.VERDICT_DENY

        firefox.tab_to("nav a", "History", backwards=True)
        firefox.chord(Keys.CONTROL, Keys.RETURN)
        [tab] = eventually("a tab opened", lambda: set(driver.window_handles) - {driver.current_window_handle})
        driver.switch_to_window(tab)
        firefox.sees(".who", ALICE)
        firefox.sees(".reader .row", "unwanted")
