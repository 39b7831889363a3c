"""Run in the PyTorch environment: `python harness_runner.py TEST_SET OUTPUT_DIRECTORY`.

Saves a tiny random model, runs all of the test set's generative lm-evaluation-harness tasks with
scripted responses, and records the inputs that lmms-eval's tasks give a chat model.
"""

import json
import sys
from itertools import cycle
from pathlib import Path

import lm_eval
import lm_eval.tasks
import lmms_eval.tasks
import tokenizers
import transformers
from lm_eval.loggers import EvaluationTracker
from lm_eval.models.dummy import DummyLM

RESPONSES = ("Yes.", " no", "はい、そうです", "I cannot see it.", "**No**, nobody does.")


class ScriptedModel(DummyLM):
    """A model that repeats `RESPONSES`."""

    def generate_until(self, requests, disable_tqdm=False):
        return [response for response, _ in zip(cycle(RESPONSES), requests, strict=False)]


def save_tiny_model(directory):
    """Save a randomly initialised GPT-2 with a byte-level tokenizer to `directory`."""
    transformers.set_seed(0)
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    vocabulary = {token: index for index, token in enumerate(["<|endoftext|>", *alphabet])}
    transformers.GPT2Tokenizer(vocab=vocabulary, merges=[]).save_pretrained(directory)
    config = transformers.GPT2Config(
        vocab_size=len(vocabulary), n_embd=8, n_layer=1, n_head=1, initializer_range=1.0
    )
    transformers.GPT2LMHeadModel(config).save_pretrained(directory)


def run_generative_tasks(test_set, output_directory):
    """Log the generative tasks of all splits, on at most 9 pairs each, to `output_directory`."""
    manager = lm_eval.tasks.TaskManager(
        include_path=test_set / "tasks/lm-eval", include_defaults=False
    )
    tasks = set(manager.match_tasks(["*-generative"])) - {"scenefold_all-generative"}
    tracker = EvaluationTracker(output_path=str(output_directory))
    results = lm_eval.simple_evaluate(
        ScriptedModel(),
        tasks=sorted(tasks),
        limit=9,
        num_fewshot=2,
        task_manager=manager,
        evaluation_tracker=tracker,
    )
    samples_by_task = results.pop("samples")
    tracker.save_results_aggregated(results, samples_by_task)
    for task, samples in samples_by_task.items():
        tracker.save_results_samples(task, samples)


def collect_chat_inputs(test_set):
    """Return the messages of each pair of each lmms-eval task, keyed by task name and pair id."""
    manager = lmms_eval.tasks.TaskManager(
        include_path=str(test_set / "tasks/lmms-eval"), include_defaults=False
    )
    return {
        name: {pair["pair_id"]: task.doc_to_messages(pair) for pair in task.test_docs()}
        for name, task in manager.load_task_or_group(manager.all_tasks, "chat").items()
    }


if __name__ == "__main__":
    test_set, output_directory = map(Path, sys.argv[1:])
    save_tiny_model(output_directory / "model")
    run_generative_tasks(test_set, output_directory / "generative")
    (output_directory / "messages.json").write_text(json.dumps(collect_chat_inputs(test_set)))
