"""What each translation lacks, and that its help lines survive a cut notification."""

from handrail.checks.verifying.checks import Check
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


def languages(program: CoachProgram) -> Check:
    """A gap is listed and fails nothing, since the message still goes out, in English."""
    cut, gaps = promises.CUT_AT, lacking(program.profile)
    claims = [f"In each language too, the first help line fits in {cut} characters."]
    for tag, places in gaps.items():
        claims.append(
            f"{tag} lacks these, so English is sent: {printable(', '.join(places))}."
            if places
            else f"{tag} lacks nothing."
        )
    check = Check("languages", " ".join(claims))
    for tag in gaps:
        profile = program.profile.in_language(tag)
        for country in ("", *profile.help_by_country):
            first, values = profile.resources_in(country)[0], help_values(profile, country)
            for key, variant in promises.pushed_with_help(profile):
                check.ran()
                text = filled(variant, values, "")
                if translation.LACKING not in text and first not in text[:cut]:
                    where = f"help_by_country.{country}" if country else "help_resources"
                    ends = text.find(first) + len(first)
                    check.refute(
                        f"in {tag}, in {key}, the first line of {where} ends at character {ends}"
                    )
    return check
