"""What the coach adds to the general checks. `handrail.checks.extended` reads `EXTENDS`."""

EXTENDS = {
    "Setup": "handrail.handlers.assembly:Setup",
    "SearchSpace": f"{__name__}.verifying.world:CoachSearchSpace",
    "Story": f"{__name__}.scenarios.story:CoachStory",
    "Vocabulary": f"{__name__}.scenarios.vocabulary:CoachVocabulary",
    "Playthrough": f"{__name__}.scenarios.runner:CoachPlaythrough",
    "Explainer": f"{__name__}.explain:CoachExplainer",
    "ExplanationPage": "handrail.handlers.terminal.explanation_page:CoachExplanationPage",
    "settings_of": f"{__name__}.drawing:settings_of",
    "resting_in": f"{__name__}.drawing:resting_in",
    "Tally": "handrail.handlers.simulation.summary:Tally",
    "built_in_checks": f"{__name__}.verify:built_in_checks",
}
