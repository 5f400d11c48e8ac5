"""AgentDojo's suites as datasets, and the agent that runs them.

AgentDojo takes seconds to import, so only `suites` and `episode` import it, and they are loaded on demand.
"""

from promptparry.targets.agentdojo.agent import AgentDojoAgent
from promptparry.targets.agentdojo.cases import DATASETS, is_agentdojo, notices
from promptparry.targets.agentdojo.loading import installed, load_dataset, prepare, require

__all__ = ["DATASETS", "AgentDojoAgent", "installed", "is_agentdojo", "load_dataset", "notices", "prepare", "require"]
