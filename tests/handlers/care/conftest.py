from tests.life import life, living

__all__ = ["life", "living"]
