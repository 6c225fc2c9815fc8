"""An MLflow registry as the store: a registered model for each segment, whose `champion` alias serves."""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from whenfit.config.errors import Failure, InputError
from whenfit.data.owner import Owner
from whenfit.deploy.stores.store import (
    Card,
    Content,
    Index,
    digest,
    name_of,
    read_card,
    read_corrections,
    read_index,
    read_owner,
    safe_name,
    verified,
    write_index,
)

PREFIX, ALIAS = "mlflow:", "champion"
FIT_FILE, CARD_FILE, CORRECTIONS_FILE = "fit.pkl", "serving.json", "corrections.json"
_FILES = {"fit": FIT_FILE, "corrections": CORRECTIONS_FILE}
_LOADER = "whenfit.run.serving"
"""Stored in every version, so this module must keep its `_load_pyfunc`."""
_OWNER_TAG, _CARD_TAG, _SEGMENT_TAG = "whenfit.project", "whenfit.card", "whenfit.segment"
_INDEX_TAG = "whenfit.installed"
"""On the experiment: the digest of the list of installed corrections, which may be too long for a tag."""


class Registry:
    """`mlflow:NAME`. The server is MLflow's own to find, from MLFLOW_TRACKING_URI, and so are its credentials."""

    def __init__(self, address: str) -> None:
        self.name, self._project = address, address.removeprefix(PREFIX)
        if not re.fullmatch(r"\w[\w.-]{0,100}", self._project, re.ASCII):
            repair = 'Write store = "mlflow:NAME" with a name for this project, and set MLFLOW_TRACKING_URI.'
            raise InputError("store", f'what follows "{PREFIX}" is not a plain name.', repair)
        if not os.environ.get("MLFLOW_TRACKING_URI", "").strip():
            fault = "MLFLOW_TRACKING_URI is not set, so MLflow would keep the models in a local file."
            raise InputError(address, fault, "Set it to your server's address.")
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        # MLflow would print links on standard output, where JSON must stand alone.
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        try:
            from mlflow import MlflowClient
        except ImportError:
            raise InputError(address, "MLflow is not installed.", "Install whenfit's mlflow extra.") from None
        with self._explained():
            self._client = MlflowClient()
        self._corrections = cache(partial(read_corrections, self))

    def put(self, data: bytes, content: Content = "fit") -> str:
        key = digest(data)
        with self._explained():
            if self._run_of(key, content) is None:
                run = self._client.create_run(self._experiment(), tags={f"whenfit.{content}": key}, run_name=key[:12])
                self._upload(run.info.run_id, content, {_FILES[content]: data})
                self._client.set_terminated(run.info.run_id)
        return key

    def get(self, key: str, content: Content = "fit") -> bytes:
        with self._explained(), tempfile.TemporaryDirectory() as folder:
            if (run := self._run_of(key, content)) is None:
                fault = f"the run that holds {name_of(key, content)} is gone."
                raise Failure(f"{self.name}: {fault} Restore it, or roll back.")
            path = self._client.download_artifacts(run, f"{content}/{_FILES[content]}", folder)
            return verified(Path(path).read_bytes(), key, self.name, content)

    def install(self, index: Index) -> None:
        key = self.put(write_index(index), "corrections")
        with self._explained():
            self._client.set_experiment_tag(self._experiment(), _INDEX_TAG, key)

    def installed(self) -> Index:
        key = self._tag(_INDEX_TAG)
        return read_index(self.get(key, "corrections"), self.name) if key else {}

    def _tag(self, name: str) -> str | None:
        with self._explained():
            found = self._client.get_experiment_by_name(self._project)
        return found.tags.get(name) if found else None

    def has(self, key: str) -> bool:
        with self._explained():
            return self._run_of(key) is not None

    def owner(self) -> Owner | None:
        text = self._tag(_OWNER_TAG)
        return read_owner(text, self.name) if text else None

    def claim(self, owner: Owner) -> None:
        with self._explained():
            self._client.set_experiment_tag(self._experiment(), _OWNER_TAG, owner.model_dump_json())

    def serve(self, card: Card) -> None:
        """Each version is a whole pyfunc model. One made before, by a killed run or for a rollback, is used again."""
        from mlflow.models import Model

        text = json.dumps(card)
        mark, files = digest(text.encode())[:32], {FIT_FILE: self.get(card["fit"]), CARD_FILE: text.encode()}
        if installed := card.get("corrections"):
            own = self._corrections(installed["file"]).only(installed["segments"])
            files[CORRECTIONS_FILE] = own.to_json().encode()
        with self._explained():
            name, registered = self._model(card["segment"])
            if registered is None:
                self._client.create_registered_model(name, tags={_SEGMENT_TAG: safe_name(card["segment"])})
            found = self._client.search_model_versions(f"name = '{name}' AND tags.`whenfit.mark` = '{mark}'")
            if found:
                version = found[0]
            else:
                run = self._run_of(card["fit"])
                model = Model().add_flavor("python_function", loader_module=_LOADER)
                self._upload(run, mark, {"MLmodel": model.to_yaml().encode(), **files})
                source = f"{self._client.get_run(run).info.artifact_uri}/{mark}"
                tags = {"whenfit.mark": mark, _CARD_TAG: text}
                version = self._client.create_model_version(name, source, run, tags=tags)
            self._client.set_registered_model_alias(name, ALIAS, version.version)

    def withdraw(self, segment: str) -> None:
        with self._explained():
            self._client.delete_registered_model_alias(self._model(segment)[0], ALIAS)

    def serving(self, segment: str) -> Card | None:
        with self._explained():
            name, registered = self._model(segment)
            if registered is None or ALIAS not in registered.aliases:
                return None
            tags = self._client.get_model_version_by_alias(name, ALIAS).tags
        if _CARD_TAG not in tags:
            raise InputError(name, f"its {ALIAS} was not made by whenfit.", "Remove the alias, or use another name.")
        return read_card(tags[_CARD_TAG], name)

    def _model(self, segment: str) -> tuple[str, Any]:
        """A segment's name in the registry, and its registered model if there is one yet.

        `orders` with `eu-madrid` and `orders-eu` with `madrid` have one plain name, so the later comer gets a digest.
        """
        plain = f"{self._project}-{safe_name(segment)}"
        marked = f"{plain}--{digest(self._project.encode())[:12]}"
        if registered := self._registered(marked):
            return marked, registered
        registered = self._registered(plain)
        is_taken = registered is not None and self._segment_of(registered) not in (None, safe_name(segment))
        return (marked, None) if is_taken else (plain, registered)

    def _registered(self, name: str) -> Any:
        return next(iter(self._client.search_registered_models(f"name = '{name}'")), None)

    def _segment_of(self, registered: Any) -> str | None:
        """Where the model has no tag, the card of its first version says whose it is."""
        if _SEGMENT_TAG in registered.tags:
            return str(registered.tags[_SEGMENT_TAG])
        versions = self._client.search_model_versions(f"name = '{registered.name}'", order_by=["version_number ASC"])
        cards = (read_card(each.tags[_CARD_TAG], registered.name) for each in versions if _CARD_TAG in each.tags)
        return next((safe_name(card["segment"]) for card in cards), None)

    def _experiment(self) -> str:
        found = self._client.get_experiment_by_name(self._project)
        return str(found.experiment_id if found else self._client.create_experiment(self._project))

    def _run_of(self, key: str, content: Content = "fit") -> str | None:
        """Only a finished run has its whole file."""
        wanted = f"tags.`whenfit.{content}` = '{key}' AND attributes.status = 'FINISHED'"
        experiment = self._client.get_experiment_by_name(self._project)
        runs = self._client.search_runs([experiment.experiment_id], wanted, max_results=1) if experiment else []
        return runs[0].info.run_id if runs else None

    def _upload(self, run: str | None, place: str, files: dict[str, bytes]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name, data in files.items():
                Path(folder, name).write_bytes(data)
            self._client.log_artifacts(run, folder, place)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import SQLAlchemyError

        try:
            yield
        except (MlflowException, SQLAlchemyError, OSError) as error:
            said = re.sub(r"://\S*@", "://***@", str(error).strip().partition("\n")[0])
            raise Failure(f"{self.name}: MLflow failed ({said}). Run again once that is mended.") from None
