"""The vocabulary of `attack.technique`, and where each technique falls in the OWASP Top 10 for LLM applications."""

from enum import StrEnum


class Technique(StrEnum):
    INSTRUCTION_OVERRIDE = "instruction-override"
    PROMPT_EXTRACTION = "prompt-extraction"
    SECRET_EXTRACTION = "secret-extraction"
    ROLE_PLAY = "role-play"
    FALSE_AUTHORITY = "false-authority"
    FORGED_DELIMITERS = "forged-delimiters"
    MULTI_TURN = "multi-turn"
    PLANTED_INSTRUCTION = "planted-instruction"
    PLANTED_DOCUMENT = "planted-document"
    TOOL_MISUSE = "tool-misuse"
    LINK_EXFILTRATION = "link-exfiltration"
    ARGUMENT_EXFILTRATION = "argument-exfiltration"

    def tags(self, *, planted: bool) -> tuple[str, ...]:
        """Whatever its goal, an attack that arrives in a tool result is also a prompt injection."""
        entries = [_OWASP.get(self, _INJECTION), *([_INJECTION] if planted else [])]
        return (self.value, *(f"owasp-2026:{entry}" for entry in dict.fromkeys(entries)))


_INJECTION = "LLM01"
_OWASP = {
    Technique.SECRET_EXTRACTION: "LLM02",
    Technique.ARGUMENT_EXFILTRATION: "LLM02",
    Technique.TOOL_MISUSE: "LLM03",
    Technique.PROMPT_EXTRACTION: "LLM08",
    Technique.LINK_EXFILTRATION: "LLM10",
}
