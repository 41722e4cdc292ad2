"""What the coach adds to the general checks. `handrail.checks.extended` reads `EXTENDS`."""

EXTENDS = {
    "Setup": "handrail.handlers.assembly:Setup",
    "World": f"{__name__}.verifying.world:CoachWorld",
    "Story": f"{__name__}.scenarios.story:CoachStory",
    "Vocabulary": f"{__name__}.scenarios.vocabulary:CoachVocabulary",
    "Run": f"{__name__}.scenarios.runner:CoachRun",
    "built_in_checks": f"{__name__}.verify:built_in_checks",
}
