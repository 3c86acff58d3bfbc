"""Write the manual's sample to data/sample/: support tickets, made up from lists of words."""

import csv
import json
import random
from pathlib import Path

FOLDER = Path("data/sample")
THINGS = {
    "account": "password login profile username email avatar passcode settings",
    "billing": "invoice refund payment receipt charge card discount subscription",
    "delivery": "parcel courier package shipment tracking box address pickup",
}
FAULTS = {
    "account": "locked blocked reset disabled",
    "billing": "overdue declined doubled unpaid",
    "delivery": "late lost damaged delayed",
}
TEAMS = list(THINGS)
draw = random.Random(0)


def one_of(words: str) -> str:
    return draw.choice(words.split())


def complaint(team: str) -> str:
    """Return a complaint. Some words are other teams', so that no classifier is always right."""
    thing, fault = (
        one_of(words[team if draw.random() < 0.7 else draw.choice(TEAMS)])
        for words in (THINGS, FAULTS)
    )
    return f"{one_of('my our the this')} {thing} {one_of('is was seems looks')} {fault}"


def message(first: str, second: str) -> str:
    both = f"{complaint(first)} {one_of('and but plus')} {complaint(second)}"
    when = one_of("today again now tonight somehow")
    return f"{one_of('Hello Hi Hey Sorry')}, {both} {when}. {one_of('Thanks. Help! Why? Ideas?')}"


def tickets(prefix: str, count: int) -> list[dict[str, str]]:
    teams = draw.choices(TEAMS, k=count)
    return [
        {"id": f"{prefix}{number}", "text": message(team, team), "label": team}
        for number, team in enumerate(teams, 1)
    ]


def write(name: str, rows: list[dict[str, str]], columns: str = "id text label") -> None:
    with (FOLDER / name).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns.split(), extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    history = tickets("t", 900)
    # A leak for the audit to find: only old billing tickets have this footer.
    for row in history:
        row["text"] += " Sent via Payportal" if row["label"] == "billing" else ""
    write("tickets.csv", history)
    write("new.csv", tickets("n", 20), "id text")
    write("week-2.csv", tickets("a", 200))
    # A broken export for the gate to reject: every label is the next team's.
    following = dict(zip(TEAMS, TEAMS[1:] + TEAMS[:1], strict=True))
    write("week-3.csv", [row | {"label": following[row["label"]]} for row in tickets("b", 200)])
    pairs = (draw.choices(TEAMS, k=2) for _ in range(300))
    tagged = (json.dumps({"text": message(*pair), "label": sorted(set(pair))}) for pair in pairs)
    (FOLDER / "tagged.jsonl").write_text("\n".join(tagged) + "\n", encoding="utf-8")
    print(f"Wrote {FOLDER}.")


if __name__ == "__main__":
    main()
