"""`/desk`: who needs someone today, and what the coach has been doing for each subject."""

from handrail.handlers.pages.desk.routes import router

__all__ = ["router"]
