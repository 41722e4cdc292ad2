"""`/desk`: who needs someone today, and what the coach has been doing for each subject."""

from fastapi import APIRouter

from handrail.handlers.pages.desk import access, subject, today
from handrail.handlers.pages.desk.frame import pages

router = APIRouter()
pages.serve_files(router, "/desk/files")
for _part in (today, subject, access):
    router.include_router(_part.router, prefix="/desk")
