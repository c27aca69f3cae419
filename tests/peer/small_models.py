"""Small random models, made by Transformers."""

import soundfile
import torch
import transformers

LABELS = ["c", "a", "b"]  # Not in sorted order, so that the checkpoint's own order must be kept.
LENGTHS = [400, 2500, 9000, 4100, 6000]
SMALL = dict(
    conv_dim=[12] * 7,
    hidden_size=24,
    num_hidden_layers=3,
    num_attention_heads=3,
    intermediate_size=40,
    num_conv_pos_embeddings=8,
    num_conv_pos_embedding_groups=2,
    classifier_proj_size=10,
    tdnn_dim=[8, 8, 8, 8, 12],
    xvector_output_dim=6,
    num_codevectors_per_group=5,
    codevector_dim=8,
    proj_codevector_dim=6,
    num_negatives=7,
    final_dropout=0.0,
    hidden_dropout=0.0,
    attention_dropout=0.0,
    activation_dropout=0.0,
    layerdrop=0.0,
    mask_time_prob=0.0,
    id2label=dict(enumerate(LABELS)),
)
SMALL_WHISPER = dict(  # Its window is 3 s.
    d_model=24,
    encoder_layers=3,
    encoder_attention_heads=3,
    encoder_ffn_dim=40,
    max_source_positions=150,
    decoder_layers=1,
    decoder_attention_heads=3,
    decoder_ffn_dim=8,
    classifier_proj_size=10,
    id2label=dict(enumerate(LABELS)),
)
PRE_NORM = dict(do_stable_layer_norm=True)
LAYER_CNN = dict(feat_extract_norm="layer", conv_bias=True)


def gap(actual, expected):
    assert actual.shape == expected.shape
    return float((actual - expected).abs().max() / expected.abs().max())


def read_input(folder, clip):
    """w2v-BERT's extractor would add a frame of padding to some clips."""
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder, local_files_only=True)
    samples = soundfile.read(clip, dtype="float32")[0]
    inputs = extractor(samples, sampling_rate=16000, return_tensors="pt", pad_to_multiple_of=None)
    return inputs[extractor.model_input_names[0]]


def states_of(encoder, audio):
    """The top state of a pre-norm model is taken after the final norm. Transformers' versions differ in that."""
    output = encoder(audio, output_hidden_states=True)
    return [state[0] for state in (*output.hidden_states[:-1], output.last_hidden_state)]


def perturbed(model):
    with torch.no_grad():  # Norms and biases start as ones and zeros, which would hide a mix-up.
        for weight in model.parameters():
            weight.add_(torch.randn_like(weight) * 0.15)
        for name, statistic in model.named_buffers():
            if ".running_" in name:
                statistic.add_(torch.rand_like(statistic))
    return model


def extractor_of(config, normalize):
    if config.model_type == "whisper":
        return transformers.WhisperFeatureExtractor(config.num_mel_bins, chunk_length=config.max_source_positions // 50)
    if config.model_type == "wav2vec2-bert":
        return transformers.SeamlessM4TFeatureExtractor()
    return transformers.Wav2Vec2FeatureExtractor(do_normalize=normalize)


def make_model(folder, changes, normalize=True, name="Wav2Vec2ForSequenceClassification"):
    torch.manual_seed(0)
    kind = getattr(transformers, name)
    config = kind.config_class(**{**(SMALL_WHISPER if name.startswith("Whisper") else SMALL), **changes})
    model = perturbed(kind(config))
    model.save_pretrained(folder)
    extractor_of(config, normalize).save_pretrained(folder)
    return model


def write_clips(folder, lengths):
    generator = torch.Generator().manual_seed(1)
    files = [folder / f"{index}.wav" for index in range(len(lengths))]
    for file, length in zip(files, lengths, strict=True):
        soundfile.write(file, (torch.randn(length, generator=generator) * 0.2 + 0.05).numpy(), 16000, "FLOAT")
    return files
