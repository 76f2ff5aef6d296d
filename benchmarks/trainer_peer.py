"""`transformers.Trainer`, set up for speed: bf16, dynamic padding and fused AdamW."""

from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import PrinterCallback, Trainer, TrainingArguments

from trainers.training.distributed import ProcessGroup

Row = dict[str, Any]  # lists of `input_ids` and perhaps `token_type_ids`, and `labels`, a class id


def collate(rows: list[Row]) -> dict[str, torch.Tensor]:
    inputs = {
        name: pad_sequence([torch.as_tensor(row[name]) for row in rows], batch_first=True)
        for name in ("input_ids", "token_type_ids")
        if name in rows[0]
    }
    labels = torch.tensor([row["labels"] for row in rows])
    return inputs | {"attention_mask": (inputs["input_ids"] > 0).long(), "labels": labels}


def with_lora(model: Any, rank: int, bf16: bool) -> Any:
    """peft's LoRA on every linear layer of the encoder, at its fastest: frozen weights in bf16, and no upcasts."""
    from peft import LoraConfig, get_peft_model
    from peft.tuners.lora import LoraLayer

    names = [name for name, each in model.named_modules() if isinstance(each, torch.nn.Linear) and ".layer." in name]
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=names, task_type="SEQ_CLS")
    model = get_peft_model(model.bfloat16() if bf16 else model, config)
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data = weight.data.float()
    for module in model.modules():
        if isinstance(module, LoraLayer):
            module.cast_input_dtype_enabled = False
    return model


def fast_trainer(
    model: Any, rows: list[Row], folder: str, device: str = "cpu", precision: str = "auto", **settings: Any
) -> Trainer:
    arguments = TrainingArguments(
        folder,
        use_cpu=device == "cpu",
        bf16=ProcessGroup(torch.device(device)).uses_bf16(precision),
        optim="adamw_torch_fused",
        per_device_train_batch_size=32,
        per_device_eval_batch_size=64,
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
        remove_unused_columns=False,
        **settings,
    )
    trainer = Trainer(model, arguments, data_collator=collate, train_dataset=rows)
    trainer.remove_callback(PrinterCallback)
    return trainer
