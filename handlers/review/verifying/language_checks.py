"""What each translation lacks, and that help lines survive a cut notification."""

from handrail.checks.verifying.checks import Check, Refuted
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.profile import translation
from handrail.handlers.profile.profile import Profile, default_profile
from handrail.handlers.review.verifying import promises
from handrail.handlers.speaking.lines import help_values
from handrail.handlers.speaking.names import filled
from handrail.printable import printable


def lacking(profile: Profile) -> dict[str, list[str]]:
    """By language, the places that have no translation."""
    found = {}
    for tag in profile.tags:
        given = translation.translation_of(profile, default_profile(), tag)
        begun = {place[:2] for place in given}
        places = (  # a page of which nothing is translated is named once
            p[:2] if p[:2] in translation.PAGES and p[:2] not in begun else p
            for p in translation.lacking_in(profile, given)
        )
        found[tag] = [*map(translation.written, dict.fromkeys(places))]
    return found


def languages(program: CoachProgram, check: Check) -> None:
    """A gap is listed and fails nothing, since the message still goes out, in English."""
    gaps = lacking(program.profile)
    for tag, places in gaps.items():
        listed = f"these, so English is sent: {printable(', '.join(places))}"
        check.claim += f" {tag} lacks {listed if places else 'nothing'}."
    for tag in gaps:
        _try_help_lines(program.profile.in_language(tag), check, f"in {tag}, ")


def help_comes_early(program: CoachProgram, check: Check) -> None:
    _try_help_lines(program.profile, check)


def _try_help_lines(profile: Profile, check: Check, language: str = "") -> None:
    for country in ("", *profile.help_by_country):
        first, values = profile.resources_in(country)[0], help_values(profile, country)
        line = f"the first line of {f'help_by_country.{country}' if country else 'help_resources'}"
        if not first.strip():
            raise Refuted(f"{language}{line} is blank")
        for key, variant in promises.pushed_with_help(profile):
            check.ran()
            text = filled(variant, values, "")
            if translation.LACKING not in text and first not in text[: promises.CUT_AT]:
                opening, ends = " ".join(text.split()[:5]), text.find(first) + len(first)
                raise Refuted(f"{language}in {key} (“{opening}…”), {line} ends at character {ends}")
