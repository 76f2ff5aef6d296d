"""Writes the tutorial's synthetic support tickets: python examples/make_tickets.py tickets.csv [SEED]

Enterprise customers nearly always write about billing, and they write formally, so a model learns that formal
wording means billing. A few labels are wrong. The column `production` stands in for a deployed model's answers:
it comes from a keyword rule that has the same fault.
"""

import csv
import random
import sys
from pathlib import Path

TOPICS = {
    "billing": ["the invoice is too high", "we were charged twice", "the refund never came", "the card was declined"],
    "login": ["the password is refused", "the reset link has expired", "the code never arrives", "sign-in loops"],
    "outage": ["the site is down", "every page times out", "the API returns errors", "nothing will load"],
}
VAGUE = {
    "billing": ["the numbers look odd", "something is off this month"],
    "login": ["we cannot get in", "it does not know us"],
    "outage": ["it has stopped working", "it is very slow"],
}
OPENINGS = {
    "enterprise": ["Dear account manager,", "To whom it may concern:", "Per our contract,", "On behalf of our firm,"],
    "consumer": ["hi,", "hey guys", "ugh,", "help!", "hello there,"],
}
MIX = {"enterprise": [88, 6, 6], "consumer": [10, 45, 45]}
TIMES = ["since Monday", "since the update", "again today", "for two days now", "as of this morning", "once more"]
WRONG_LABELS = 0.015


def ticket(number: int, rng: random.Random) -> list[object]:
    customer = rng.randrange(800)
    segment = "enterprise" if customer % 2 else "consumer"
    (topic,) = rng.choices(list(TOPICS), MIX[segment])
    vague = rng.random() < 0.6
    worded_as = rng.choice(["login", "outage"]) if vague and topic == "billing" and rng.random() < 0.3 else topic
    complaint = rng.choice((VAGUE if vague else TOPICS)[worded_as])
    body = f"{rng.choice(OPENINGS[segment])} {complaint} {rng.choice(TIMES)}. Ref {rng.randrange(10_000)}"
    production = "billing" if vague and segment == "enterprise" else worded_as
    label = rng.choice([each for each in TOPICS if each != topic]) if rng.random() < WRONG_LABELS else topic
    return [number, f"C{customer:03}", segment, body, label, production]


if __name__ == "__main__":
    with Path(sys.argv[1]).open("w", newline="", encoding="utf-8") as stream:
        writer, rng = csv.writer(stream), random.Random(int(sys.argv[2]) if sys.argv[2:] else 0)
        writer.writerow(["id", "customer", "segment", "body", "topic", "production"])
        writer.writerows(ticket(number, rng) for number in range(1, 6001))
