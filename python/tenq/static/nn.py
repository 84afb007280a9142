"""Control flow, where Paddle keeps it."""

from ..programs.api import Switch, While, case, cond, switch_case, while_loop

__all__ = ["Switch", "While", "case", "cond", "switch_case", "while_loop"]
