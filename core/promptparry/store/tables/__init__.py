"""The tables. They validate nothing: domain types do, and nested values are stored as those types' JSON.

Any change here needs a migration in `migrations/versions`.
"""

import importlib
import pkgutil

# A foreign key can be resolved only once the table that it names has been defined.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
