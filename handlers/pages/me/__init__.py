"""`/me`: a person's own page (docs/coach/your-page.md). `en.toml` is its part of the profile."""

from fastapi import APIRouter

from handrail.handlers.pages.me import (
    care,
    data,
    day,
    habits,
    history,
    installing,
    push,
    rest,
    settings,
    today,
)

router = APIRouter()
for _screens in (today, rest, care, habits, history, day, settings, data, installing, push):
    router.include_router(_screens.router)

__all__ = ["router"]
