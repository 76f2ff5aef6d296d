"""Writes the tutorial's synthetic support tickets: python examples/make_tickets.py tickets.csv [SEED [ROWS]]

Business customers nearly always write about billing, and they begin with "Dear", so a model learns that this word
means billing. No column says who is a business. A few labels are wrong. The column `production` stands in for a
deployed model's answers: it comes from a keyword rule that has the same fault.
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
    "billing": ["the numbers look odd", "something is off this month", "that total seems wrong"],
    "login": ["we cannot get in", "it does not know us", "our access is gone"],
    "outage": ["it has stopped working", "it is very slow", "everything keeps freezing"],
}
OPENINGS = {
    "business": ["Dear team,", "Dear support,", "Dear all,", "Dear colleagues,", "Dear helpdesk,", "Dear Sir,"],
    "consumer": ["Hi team,", "Hello support,", "Hey all,", "Ugh,", "Help!", "Morning,", "Hi,", "Sorry,"],
}
MIX = {"business": [84, 9, 7], "consumer": [10, 45, 45]}
# What follows says nothing of the topic. It makes the tickets as unlike each other as real ones are.
TIMES = ["since Monday", "after your update", "again today", "for two days", "as of noon", "once more", "lately"]
DEVICES = ["laptop", "phone", "tablet", "desktop", "browser", "Mac", "Android", "Linux", "Windows", "iPad"]
CITIES = ["Lagos", "Oslo", "Lima", "Seoul", "Cairo", "Perth", "Delhi", "Dublin", "Quebec", "Turin", "Osaka", "Austin"]
REQUESTS = ["Please look soon", "Any ideas", "Can somebody call", "Who can fix that", "Let me know", "Do write back"]
CLOSINGS = ["Thanks", "Regards", "Cheers", "Best", "Yours", "Sincerely"]
NAMES = ["Ana", "Ben", "Chen", "Dara", "Eli", "Farah", "Gus", "Hana", "Ivan", "Jo", "Kim", "Luis", "Mei", "Omar"]
WRONG_LABELS = 0.015


def ticket(number: int, rng: random.Random) -> list[object]:
    customer = rng.randrange(6000)
    segment = "business" if customer % 2 else "consumer"
    (topic,) = rng.choices(list(TOPICS), MIX[segment])
    vague = rng.random() < 0.65
    # A business whose invoice is overdue has its account suspended, which feels like a login problem.
    suspended = vague and (segment, topic) == ("business", "billing") and rng.random() < 0.3
    worded_as = "login" if suspended else topic
    opening, complaint = rng.choice(OPENINGS[segment]), rng.choice((VAGUE if vague else TOPICS)[worded_as])
    when, device, city, request, closing, name = map(rng.choice, (TIMES, DEVICES, CITIES, REQUESTS, CLOSINGS, NAMES))
    body = f"{opening} {complaint} {when} ({device}, {city}). {request}. {closing}, {name} #{rng.randrange(1000)}"
    production = "billing" if vague and segment == "business" else worded_as
    label = rng.choice([each for each in TOPICS if each != topic]) if rng.random() < WRONG_LABELS else topic
    return [number, f"C{customer:04}", body, label, production]


def main(file: str, seed: str = "0", rows: str = "6000") -> None:
    with Path(file).open("w", newline="", encoding="utf-8") as stream:
        writer, rng = csv.writer(stream), random.Random(int(seed))
        writer.writerow(["id", "customer", "body", "topic", "production"])
        writer.writerows(ticket(number, rng) for number in range(1, int(rows) + 1))


if __name__ == "__main__":
    main(*sys.argv[1:])
