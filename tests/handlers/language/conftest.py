from tests.handlers.care.conftest import life, living

__all__ = ["life", "living"]
