"""Testing a model connection or LangSmith, from its settings onwards. Neither needs the database."""

from pathlib import Path

from pydantic import ValidationError

from promptparry.domain.diagnosis import LANGSMITH_LAYERS, MODEL_LAYERS, Diagnosis, Examination, Fault, Layer
from promptparry.domain.masking import Mask, shown_key, shown_url
from promptparry.domain.models import DEFAULT_CONNECTION, OPENAI_URL, Connection
from promptparry.domain.settings import LANGSMITH_URL
from promptparry.llm.address_probe import check_address
from promptparry.llm.keys import KeyFile
from promptparry.workspace.provenance import Provenance, check_key


def diagnose_default_connection() -> Diagnosis:
    with Examination(f"Connection '{DEFAULT_CONNECTION}'", MODEL_LAYERS, Mask()) as exam:
        provenance = Provenance()
        exam.mask, settings = provenance.mask(), provenance.settings
        if not (settings.openai_api_key or settings.openai_base_url):
            exam.skipped(Layer.SETTINGS, "Neither OPENAI_API_KEY nor OPENAI_BASE_URL is set.")
            provenance.report(exam, "OPENAI_BASE_URL")
            provenance.report(exam, "OPENAI_API_KEY")
            return exam.diagnosis
        provenance.report(exam, "OPENAI_BASE_URL", f"the address is {OPENAI_URL}")
        provenance.report(exam, "PROMPTPARRY_MODEL", f"the model is {settings.model}")
        provenance.report(exam, "OPENAI_API_KEY", "no key is sent")
        address = settings.openai_base_url or OPENAI_URL
        check_address(address, "OPENAI_BASE_URL")
        try:
            connection = Connection(name=DEFAULT_CONNECTION, base_url=address, model=settings.model)
        except ValidationError as error:
            if error.errors()[0]["loc"] == ("model",):
                raise Fault(Layer.SETTINGS, "That is not a model's name.", "Correct PROMPTPARRY_MODEL.") from None
            detail = "The address holds a password or a parameter, and would be stored with results."
            raise Fault(
                Layer.ADDRESS, detail, "Remove it from OPENAI_BASE_URL; a key goes in OPENAI_API_KEY."
            ) from None
        key = settings.openai_api_key.get_secret_value() if settings.openai_api_key else None
        _probe(exam, connection, key, "OPENAI_BASE_URL")
    return exam.diagnosis


def diagnose_saved_connection(connection: Connection, home: Path) -> Diagnosis:
    keys, setting = KeyFile(home), "the connection's address"
    with Examination(f"Connection '{connection.name}'", MODEL_LAYERS, Mask()) as exam:
        try:
            key = keys.get(connection.name, connection.base_url)
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            fix = "Restore or delete that file, and enter the keys again in Settings."
            raise Fault(Layer.SETTINGS, f"The saved keys in {keys.path} cannot be read.", fix) from None
        exam.mask = Provenance().mask(key or "")
        held = f"{shown_key(key)} from {keys.path}" if key else "no key"
        exam.passed(Layer.SETTINGS, f"Saved in Settings, with {held}.")
        check_key(key or "", "the connection in Settings")
        check_address(connection.base_url, setting)
        _probe(exam, connection, key, setting)
    return exam.diagnosis


def _probe(exam: Examination, connection: Connection, key: str | None, setting: str) -> None:
    from promptparry.llm.model_probe import ModelProbe  # Brings in an HTTP client, which few commands need.

    exam.passed(Layer.ADDRESS, f"{shown_url(connection.base_url)} is well formed.")
    ModelProbe(exam, connection, key, setting).run()


def diagnose_langsmith() -> Diagnosis:
    from promptparry.langsmith.probe import LangSmithProbe  # As above.

    defaults = {
        "LANGSMITH_ENDPOINT": f"the address is {LANGSMITH_URL}",
        "LANGSMITH_WORKSPACE_ID": "the key's own workspace is used",
        "LANGSMITH_API_KEY": None,
    }
    with Examination("LangSmith", LANGSMITH_LAYERS, Mask()) as exam:
        provenance = Provenance()
        exam.mask, account = provenance.mask(), provenance.settings.langsmith
        if account is None:
            exam.skipped(Layer.SETTINGS, "LANGSMITH_API_KEY is not set, so nothing was contacted.")
            provenance.report(exam, "LANGSMITH_API_KEY")
            return exam.diagnosis
        for variable, default in defaults.items():
            provenance.report(exam, variable, default)
        LangSmithProbe(exam, account, {variable: provenance.spelling(variable) for variable in defaults}).run()
    return exam.diagnosis
