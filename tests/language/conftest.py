from tests.care.conftest import life, living

__all__ = ["life", "living"]
