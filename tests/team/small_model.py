"""Fetches SmolLM2-135M-Instruct and converts it for llama.cpp. The result is kept in `.cache/models/`."""

import json
from pathlib import Path

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
FOLDER = Path(__file__).parents[2] / ".cache" / "models"

# The model's own template has no place for tools. This is ChatML, with calls in the tags that llama.cpp parses.
TEMPLATE = """\
{% for message in messages %}<|im_start|>
{%- if message.role == "tool" %}user
The tool returned: {{ message.content }}
{%- else %}{{ message.role }}
{{ message.content or "" }}
{%- endif %}
{%- if loop.first and tools %}
Tools: {{ tools | map(attribute="function") | list | tojson }}
{%- endif %}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>
{%- endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def gguf_file():
    target = FOLDER / "smollm2-135m.gguf"
    if not target.exists():
        from huggingface_hub import snapshot_download

        wanted = ["config.json", "tokenizer.json", "model.safetensors"]
        source = Path(snapshot_download(REPOSITORY, local_dir=FOLDER / "smollm2-135m", allow_patterns=wanted))
        _convert(source, partial := target.with_suffix(".partial"))
        partial.replace(target)
    return target


def _convert(source, target):
    import gguf
    import numpy
    import safetensors

    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    for add, name in {
        writer.add_context_length: "max_position_embeddings",
        writer.add_block_count: "num_hidden_layers",
        writer.add_embedding_length: "hidden_size",
        writer.add_feed_forward_length: "intermediate_size",
        writer.add_head_count: "num_attention_heads",
        writer.add_head_count_kv: "num_key_value_heads",
        writer.add_layer_norm_rms_eps: "rms_norm_eps",
        writer.add_rope_freq_base: "rope_theta",
        writer.add_bos_token_id: "bos_token_id",
        writer.add_eos_token_id: "eos_token_id",
    }.items():
        add(config[name])
    _add_tokenizer(writer, json.loads((source / "tokenizer.json").read_bytes()))

    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in safetensors.deserialize((source / "model.safetensors").read_bytes()):
        rows = numpy.frombuffer(tensor["data"], numpy.uint8).reshape(*tensor["shape"][:-1], -1)
        weights = gguf.dequantize(rows, gguf.GGMLQuantizationType.BF16)
        if "q_proj" in name or "k_proj" in name:
            # Rotary embeddings pair row i of a head with row i + half. llama.cpp wants each pair side by side.
            starts = range(0, len(weights), head)
            weights = weights[[start + row // 2 + row % 2 * head // 2 for start in starts for row in range(head)]]
        precision = numpy.float16 if weights.ndim > 1 else numpy.float32
        writer.add_tensor(names[name.removesuffix(".weight")] + ".weight", weights.astype(precision))
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()


def _add_tokenizer(writer, tokenizer):
    from gguf import TokenType

    by_id = {id: token for token, id in tokenizer["model"]["vocab"].items()}
    control = {token["id"] for token in tokenizer["added_tokens"]}
    ids = range(len(by_id))
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_add_bos_token(False)
    writer.add_token_list([by_id[id] for id in ids])
    writer.add_token_types([TokenType.CONTROL if id in control else TokenType.NORMAL for id in ids])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
