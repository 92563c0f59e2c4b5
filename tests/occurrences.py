"""Compares the occurrences in each calendar of a folder with those of recurring-ical-events."""

import base64
import json
import sys
import urllib.parse
import urllib.request
from datetime import UTC, date, datetime
from pathlib import Path

import icalendar
import recurring_ical_events

ADDRESS, FOLDER = sys.argv[1:]
FROM, UNTIL = datetime(1990, 1, 1, tzinfo=UTC), datetime(2030, 1, 1, tzinfo=UTC)
HEADERS = {"Authorization": "Basic " + base64.b64encode(b"demo:demo").decode(), "Accept": "application/json"}


def send(method, path, body=None):
    request = urllib.request.Request(ADDRESS + path, body, HEADERS, method=method)
    return urllib.request.urlopen(request).read()


def comparable(time):
    return (time.astimezone(UTC) if getattr(time, "tzinfo", None) else time).isoformat()


def ours(path):
    send("PUT", f"/DAV/home/demo/{path.name}", path.read_bytes())
    query = f"""SELECT ?start ?end FROM </DAV/home/demo/{path.name}> {{
        (?event ?start ?end) valise:occursBetween ("{FROM.isoformat()}" "{UNTIL.isoformat()}") }}"""
    rows = json.loads(send("GET", "/sparql?" + urllib.parse.urlencode({"query": query})))["results"]["bindings"]
    texts = [[row[name]["value"] for name in ("start", "end")] for row in rows]
    return sorted([comparable((datetime if "T" in text else date).fromisoformat(text)) for text in row] for row in texts)


def theirs(path):
    calendars = icalendar.Calendar.from_ical(path.read_bytes(), multiple=True)
    events = [event for calendar in calendars for event in recurring_ical_events.of(calendar).between(FROM, UNTIL)]
    live = [event for event in events if event.get("STATUS") != "CANCELLED"]
    return sorted([comparable(event[name].dt) for name in ("DTSTART", "DTEND")] for event in live)


compared, differing = 0, []
for path in sorted(Path(FOLDER).rglob("*.ics")):
    try:
        expected = theirs(path)
    except Exception as error:  # noqa: BLE001
        print(f"{path.name}: the other implementation cannot read it: {error!r:.100}")
        continue
    found = ours(path)
    compared += len(expected)
    if found != expected:
        differing.append(path.name)
        print(path.name, "lacks", [row for row in expected if row not in found][:3])
        print(path.name, "adds", [row for row in found if row not in expected][:3])
print(f"{compared} occurrences compared")
assert compared > 1000 and not differing, differing
