"""`--embed`: a vector for each text, as the mean of an encoder's last states."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from orchestrator.commands.scoring.models import locate_named
from trainers.data.tokens import tokenize
from trainers.errors import InputError, first_line

MAX_LENGTH = 256  # tokens


class Encoder:
    """A Hugging Face model without its head. Its files are found at once, so that a wrong name shows early."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._files = locate_named(name, "--embed", "Give a Hugging Face encoder, as a folder or a Hub id.")
        self._loaded: tuple[Any, Any] | None = None

    def vectors(self, texts: Sequence[str], progress: Callable[[float], None]) -> np.ndarray:
        """(rows, width), each of length 1. A text that several rows have is encoded once."""
        places = {text: i for i, text in enumerate(dict.fromkeys(texts))}
        try:
            vectors = self._encode(list(places), progress)
        except Exception as error:  # each file format and each model has errors of its own
            raise InputError(f"--embed: {self.name} does not work as an encoder: {first_line(error)}") from error
        return vectors[[places[text] for text in texts]]

    def _encode(self, texts: list[str], progress: Callable[[float], None]) -> np.ndarray:
        import torch
        from transformers import AutoModel

        from trainers.models.building import load_tokenizer
        from trainers.training.distributed import ProcessGroup
        from trainers.training.inference import BATCH_TOKENS, length_batches, model_inputs

        device = ProcessGroup.alone().device
        if self._loaded is None:
            network = AutoModel.from_pretrained(self._files.folder, dtype=torch.float32, trust_remote_code=False)
            self._loaded = network.to(device).eval(), load_tokenizer(self._files)
        network, tokenizer = self._loaded
        tokens = tokenize(tokenizer, [texts], min(MAX_LENGTH, tokenizer.model_max_length))
        batches, parts = list(length_batches(tokens.lengths, BATCH_TOKENS[device.type])), []
        for done, rows in enumerate(batches, start=1):
            inputs = model_inputs(tokens, rows, device)
            with torch.no_grad():
                sums = (network(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(dim=1)
            parts.append(torch.nn.functional.normalize(sums).cpu().numpy())
            progress(done / len(batches))
        return np.asarray(np.concatenate(parts)[np.argsort(np.concatenate(batches))])
