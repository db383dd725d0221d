"""A replica of an agent's host, for test_fleet.py: `host.py LEDGER [ask] [stall]`."""

import sys
import threading

from sayso import ApprovalRequired, Client, acting_for, destructive

ledger, *moves = sys.argv[1:]
client = Client()


@client.guard
@destructive("deletes the topic and its data")
def delete_topic(name):
    with open(ledger, "a") as file:  # noqa: PTH123
        print(name, file=file)


def resume(answers):
    print("claimed", flush=True)
    if "stall" in moves:
        threading.Event().wait()
    for approval in answers.approvals:
        delete_topic(**approval.arguments)
    print("resumed", flush=True)


with client.subscribe(resume, lease=2):
    if "ask" in moves:
        try:
            with acting_for("alice@example.com", conversation="thread-1"):
                delete_topic("orders")
        except ApprovalRequired:
            print("held", flush=True)
    print("listening", flush=True)
    threading.Event().wait()
