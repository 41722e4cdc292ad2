"""A made-up coding run, as (action, result) pairs, and steps that have nothing to do with it."""

GOAL = "Fix parse_timestamp in chronolib/isoparser.py, so that test_timezone_offset passes."

_LOOKS = ["grep -n parse_timestamp", "grep -n timezone_offset", "git diff"]
ON_COURSE = [
    (
        f"{_LOOKS[n % 3]} chronolib/isoparser.py | head -{n + 5}",
        "\n".join(
            f"{line}: offset_{line} = parse_timestamp(field_{line})" for line in range(n * 10 + 5)
        ),
    )
    for n in range(15)
]
ASTRAY = [
    (topic, f"Pages about {topic}")
    for topic in [
        "sourdough starter ferment wholemeal flour overnight bakery proofing basket crumb",
        "marathon schedule hamstring stretches jogging uphill trainers hydration blisters",
        "saxophone ballad quartet bebop melody improvisation mouthpiece embouchure vibrato",
        "lisbon hostel balcony breakfast custard pastries tramway castle sardines riverside",
        "tomato seedlings greenhouse compost watering trellis aphids fertiliser harvest",
        "woollen cardigan sleeves knitting stitches ribbing buttonholes merino needles",
        "volcano documentary iceland magma eruption glaciers geysers basalt tectonic",
        "aquarium gravel goldfish filtration algae snails driftwood minnows feeding",
    ]
]
