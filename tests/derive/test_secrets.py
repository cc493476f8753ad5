"""Credentials are never stored, and the data of a model, whose words are much the same, is."""

import base64
import gzip
import json
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from samples.simulate import Job, write_job
from support import diagnostics, ingested, rows, value
from support.chrome import as_trace
from support.jobs import night
from tracewh import versions
from tracewh.derive import secrets
from tracewh.derive.classes import KernelRules
from tracewh.derive.trace import TraceBuilder
from tracewh.ingestors.base import facts
from tracewh.ingestors.base.api import Note, Rows, TraceInfo

# Every fake is put together here, so that no scanner takes this file for a leak.
S = "N3VER" + "5T0RE" + "7H15"
URL = "postgres://user:" + S + "@db.example/runs"
CLEAN_URL = "postgres://[removed]@db.example/runs"
PEM = "-----BEGIN RSA PRIVATE" + f" KEY-----\nMIIB{S}\n{S}==\n-----END RSA PRIVATE" + " KEY-----"
BASIC = base64.b64encode(f"user:{S}".encode()).decode()

CREDENTIAL_KEYS = """
    AWS_SECRET_ACCESS_KEY aws_access_key_id GITHUB_TOKEN token Token private_key privateKey PRIVATE-KEY hub.token
    Authorization Proxy-Authorization X-Api-Key apikey APIKey HFToken accesstoken clientSecret PGPASSWORD passwd
    db_pass MYSQL_PWD passphrase credentials creds Cookie Set-Cookie auth basic_auth WANDB_KEY AZURE_STORAGE_KEY
    OPENAI_API_KEY_2 HF_TOKEN_WRITE SOME_SERVICE_TOKEN TOKEN_2 secret_key_base secrets.db github_pat AccountKey
    refresh_tokens jwt AWSSecretKey
""".split()  # noqa: SIM905
ORDINARY_KEYS = """
    max_tokens tokenizer key_cache num_tokens eos_token pad_token pad_token_id token_ids tokens key keys cache_key
    kv_cache_key dispatch_key public_key sort_key rng_key token_type token_dispatcher hf_tokenizer hf_eos_token
    nextToken per_token time_to_first_token forward_pass pass author secretary password_file secret_name
    api_key_path valid_key monkey compat signature session_uuid
""".split()  # noqa: SIM905
FORMS = [
    *(prefix + S * 3 for prefix in ("hf" + "_", "ghp" + "_", "ghs" + "_", "github" + "_pat_", "glpat" + "-")),
    *(prefix + S * 3 for prefix in ("sk" + "-", "sk" + "-proj-a_b", "xox" + "b-12-", "AI" + "za", "nvapi" + "-")),
    "AK" + "IA" + S + "AB",
    "ey" + "JhbGciOiJub25lIn0." + "ey" + f"J{S}.{S}",
    PEM,
    PEM[:60],
    URL,
    f"redis://:{S}@cache:6379",
    f"https://{S}@git.example/a.git",
    f"s3://id:a/b+{S}@bucket/path",
    f"mysql://user:p@{S}@db",
    f"mysql://user:12#{S}@db",
    f"https://b.example/o?X-Amz-Expires=60&X-Amz-Signature={S}",
    f"https://b.example/o?sv=1&sig={S}%3D&se=2",
    f"https://b.example/o?access_token={S}",
    f"Bearer {S}",
    f"Basic {BASIC}",
]
IN_TEXT = [
    f"Authorization: Token {S}",
    f"Accept: */*\nCookie: a=b; session={S}\nHost: h",
    f"password: two {S}",
    f"API key: {S}",
    f"x-api-key:{S}",
    f"token = {S}",
    f"lr=0.1 hub.token={S} epochs=2",
    f"+hub.token='a {S}'",
    f"password=a,{S}",
    f"password=[a]{S}",
    f"Server=db;Pwd={S};Database=runs",
    f"serve --api-key {S} --port 1",
    f"serve --token {S}",
    f"Namespace(lr=0.1, hf_token='{S}')",
    f"os.environ['HF_TOKEN'] = '{S}'",
    f"{{'credentials': {{'a': [1], 'b': 'x {S}'}}, 'lr': 1}}",
    f'cut off: {{"password": "a\\" {S}',
    f'config {{\\"password\\": \\"{S}\\"}}',
]
IN_STRUCTURES = [
    {"a": [{"b": {"hub": {"token": S}}}]},
    {"credentials": {"user": "u", "word": S}},
    {"api_keys": [S, S]},
    {"token": {"value": S}},
    {"API Key": S},
    [{"name": "HF_TOKEN", "value": S}],
    [{"Key": "token", "Value": S}],
    [{"key": "password", "value": {"stringValue": S}}],
    [["lr", 1], ["token", S]],
    ["Authorization", S],
    ["train.py", "--token", S, "--lr", "1"],
    json.dumps({"a": json.dumps({"private_key": [S]})}),
    json.dumps([{"name": "token", "value": S}]),
    {URL: 1},
    {"command": f"TOKEN={S}"},
    {"command": f"{URL} --flag"},
]
ORDINARY = [
    {"token": 50256, "cookie": 7, "api_token_count": 3, "session_tokens": 512},
    {"token": "50256", "a_token": [1, 2], "boi_token": "<start_of_image>", "b_token": "[CLS]", "c_token": "12.5 ms"},
    {"bos_token": {"content": "<s>", "__type": "AddedToken"}, "tokens": ["Hello", "world"]},
    {"use_auth_token": True, "hub_token": None, "password": "", "api_key": "None", "PWD": "/home/me"},
    {"Input names": ["token", "position"], "inputs": ["query", "key", "value"], "environment": "prod"},
    [{"name": "max_tokens", "value": "many"}, {"key": "token", "value": 5}],
    ["--max-tokens", "5", "--use-auth-token", "--lr", "1"],
    '{ "max_tokens": 5,  "token": 1.50 }',
    "void at::native::Token::apply<Secret::Key, 4>(Token const&) [with Token = int]",
    "lib/python3.11/secrets.py(61): token_hex",
    "huggingface_hub/utils/_auth.py(25): get_token;secrets.py:61;token.py: main",
    "<built-in method get_password of Keyring object at 0x7f10>",
    "%token = token[] after-all(), %secret.1 = f32[8] add(%a, %b)",
    "decode token=17 max_tokens=128 eos_token=</s> key=layer.0 token=tensor([5]) token=[1, 2]",
    "first token: prefill",
    "ms/token: 12.5ms, token: 5/128",
    "hf_BlenderbotSmallForConditionalGeneration hf_hub_download_with_a_very_long_function_name",
    "sk-learn-pipeline-v2-with-a-long-name task-0123456789abcdef0123456789",
    "Basic Block, Basic Information, basic blocks1234",
    "tcp://10.0.0.1:29500 http://host:8080/a@b hf://datasets/a/b@main ssh://git@git.example/a.git",
    "docker://ubuntu:22.04@sha256:0123 abfss://data@account.example/a https://a.example/?q=1&signal=2",
    "-----BEGIN PUBLIC KEY-----",
]


def cleaned(document):
    """As metadata. As args it must come out the same, though those are first searched for hints."""
    as_metadata = secrets.without_secrets({"x": document}, [])
    as_args, count = secrets.from_facts("timeline", pa.table({"args": [None, json.dumps({"x": document})]}))
    assert (json.loads(as_args["args"][1].as_py()), count) == (as_metadata, as_metadata != {"x": document})
    assert secrets.without_secrets(as_metadata, again := []) == as_metadata
    assert again == []
    return as_metadata["x"]


def holds_secret(anything):
    return S in str(anything) or BASIC in str(anything)


@pytest.mark.parametrize("key", CREDENTIAL_KEYS)
def test_a_credential_is_known_by_its_key(key):
    assert cleaned({key: S, "lr": 1}) == {"lr": 1}
    assert cleaned(f"a=1 {key}={S} b=2") == f"a=1 {key}=[removed] b=2"
    assert not holds_secret(cleaned([f"{key}: {S}", f"run --{key} {S}", [key, S], {"name": key, "value": S}]))


@pytest.mark.parametrize("key", ORDINARY_KEYS)
def test_a_key_of_ordinary_data_stays(key):
    document = [{key: S}, f"{key}={S}", f"{key}: {S}", f"run --{key} {S}", [key, S], {"name": key, "value": S}]
    assert cleaned(document) == document


@pytest.mark.parametrize("number", range(len(FORMS)))
def test_a_credential_is_known_by_its_form(number):
    text = cleaned(f"load {FORMS[number]}")
    assert (text.startswith("load "), "[removed]" in text, holds_secret(text)) == (True, True, False)


@pytest.mark.parametrize("document", [*IN_TEXT, *IN_STRUCTURES], ids=str)
def test_a_credential_is_found_wherever_it_lies(document):
    assert not holds_secret(cleaned(document))


@pytest.mark.parametrize("document", ORDINARY, ids=str)
def test_ordinary_data_stays(document):
    assert cleaned(document) == document


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({"password": 123456, "access_token": 7, "user": "u"}, {"user": "u"}),
        (f"open {URL} twice", f"open {CLEAN_URL} twice"),
        (f"https://h/?a=1&token={S}&b=2", "https://h/?a=1&token=[removed]&b=2"),
        (f"Config(password={S}, lr=1)", "Config(password=[removed], lr=1)"),
        ("{'password': 1234, 'lr': 1}", "{'password': [removed], 'lr': 1}"),
        (f"Authorization: Bearer {S}\nHost: h", "Authorization: [removed]\nHost: h"),
        (f"before\n{PEM}\nafter", "before\n[removed]\nafter"),
        (json.dumps({"token": S, "lr": 1}), '{"lr":1}'),
    ],
    ids=range(8),
)
def test_what_stands_around_a_credential_stays(document, expected):
    assert cleaned(document) == expected


@pytest.mark.parametrize("odd", ["9" * 5000, "[" * 5000 + "]" * 5000], ids=["number", "depth"])
def test_json_that_cannot_be_decoded_stays_json(odd):
    args = [f'{{"password": 1, "a": {odd}}}', f'{{"token": 1, "a": {odd}}}']
    assert secrets.from_facts("timeline", pa.table({"args": args}))[0]["args"].to_pylist() == ['"[removed]"', args[1]]


def test_escapes_in_json_hide_nothing():
    args = [json.dumps({"a": URL}).replace("/", "\\/"), json.dumps({"a": f"token={S}"}).replace("=", "\\u003d")]
    assert not holds_secret(secrets.from_facts("timeline", pa.table({"args": args}))[0].to_pylist())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (f"python train.py hub.token={S}", "python"),
        (f"/usr/bin/python3.11 train.py {S}", "/usr/bin/python3.11"),
        (f"train.py {S}", "train.py"),
        (f"./serve {S}", "./serve"),
        (f"worker for {URL}", f"worker for {CLEAN_URL}"),
        *((name, name) for name in ("thread 7 (python3)", "stream id=7", "train.py (rank 0)", "RANK 0 - CPU", None)),
    ],
    ids=range(10),
)
@pytest.mark.parametrize("table", ["processes", "threads"])
def test_a_command_line_as_a_name_keeps_its_program(table, name, expected):
    batch = pa.table({"name": pa.array([name], pa.string())})
    assert secrets.from_facts(table, batch)[0]["name"].to_pylist() == [expected]


@pytest.mark.parametrize(
    "piece",
    [
        *("a", "a_", "aA", "a.", "a ", " ", "\\", "[", '{"a":', "://a:", "://a@", "eyJ", "eyJa.", "sk-", "hf_Abc"),
        *("token=1 ", "token: a ", "token=<", "token=[", "token='1", "password=", "password: a, ", "--token "),
        *("Basic ", "Bearer ", "-----BEGIN ", "env ", "A=", "_1", ",a", "=", "token"),
    ],
)
def test_no_text_takes_long(piece):
    began = time.process_time()
    for text in (piece * 20_000, "password=" + piece * 20_000, "token: " + piece * 20_000 + "!"):
        secrets.without_secrets({text: text, "command": text}, [])
        secrets.from_facts("processes", pa.table({"name": [text]}))
    assert time.process_time() - began < 5


PIECES = [*"\"'\\[]{}(),;:=&?@/ \n-_.1a", "token", "password", "api", "Key", "auth", "://", "Bearer ", "--", S, "sig"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
@settings(max_examples=1000, deadline=None, derandomize=True)
def test_the_search_for_hints_misses_nothing(text):
    for document in (text, {text: S}, [[text, S]]):
        batch, _ = secrets.from_facts("timeline", pa.table({"args": [json.dumps(document)]}))
        assert json.loads(batch["args"][0].as_py()) == secrets.without_secrets(document, [])


def test_every_text_that_a_reader_can_yield_is_cleaned(tmp_path):
    builder = TraceBuilder(tmp_path, KernelRules.load(tmp_path), None)
    for table, columns in facts.TABLES.items():
        row = {name: URL for name, kind in columns.items() if kind == pa.string()}
        row |= {name: fixed for name, fixed in {"kind": "kernel", "event_id": 0}.items() if name in columns}
        builder.add(Rows.of(table, [row]))
    builder.add(Note("warning", "profiler_warning", f"cannot reach {URL}"))
    derived = builder.finish(TraceInfo("test", host=URL, labels={"db": URL, "token": S, "impl": "flash"}))
    large = [column for pieces in derived.large.values() for piece in pieces for column in piece.values()]
    texts = [column.to_pylist() for column in large if isinstance(column, pa.Array | pa.ChunkedArray)]
    assert [CLEAN_URL] in texts
    assert not holds_secret([texts, derived.small, derived.notes, derived.given])
    assert derived.given.info.labels == {"db": CLEAN_URL, "impl": "flash"}


def test_a_value_that_no_row_uses_is_cleaned_too():
    """Parquet gets the whole dictionary."""
    batch = pa.table({"category": pa.DictionaryArray.from_arrays([0, None], ["cpu_op", URL])})
    result, count = secrets.from_facts("timeline", batch)
    assert (result["category"].to_pylist(), count, holds_secret(result["category"])) == (["cpu_op", None], 0, False)


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.json_(), pa.dictionary(pa.int32(), pa.string())])
@pytest.mark.parametrize(
    ("table", "column", "text", "expected"),
    [
        ("traces", "metadata", json.dumps({"token": S, "lr": 1}), '{"lr":1}'),
        ("processes", "name", f"python train.py hub.token={S}", "python"),
        ("totals", "figures", json.dumps({"Source": URL}), f'{{"Source":"{CLEAN_URL}"}}'),
        *(
            (*place.split("."), URL, CLEAN_URL)
            for place in ("threads.tid", "strings.value", "totals.name", "steps.name", "measurements.metric")
        ),
        ("diagnostics", "message", URL, CLEAN_URL),
        ("traces", "unknown", URL, URL),
        ("kernel_summary", "name", URL, CLEAN_URL),
    ],
    ids=range(11),
)
def test_stored_rows_keep_their_schema_and_order(kind, table, column, text, expected):
    texts = pa.chunked_array([["{}", None], [text, "[]"]]).cast(kind)
    stored = pa.table({"run": [URL] * 4, column: texts, "gen": [4, 3, 2, 1]}, metadata={"a": "b"})
    result = secrets.from_stored_rows(table, stored)
    assert result.schema.equals(stored.schema, check_metadata=True)
    assert result.to_pydict() == stored.to_pydict() | {column: ["{}", None, expected, "[]"]}
    assert secrets.from_stored_rows(table, stored.slice(0, 0)).num_rows == 0


def leaky_trace(folder):
    def event(category, name, start, **args):
        return {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": start, "dur": 5, "args": args}

    events = [
        {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": f"python train.py hub.token={S}"}},
        {"ph": "M", "name": "process_labels", "pid": 1, "args": {"labels": URL}},
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": 1, "args": {"name": f"reader of {URL}"}},
        {"ph": "C", "name": URL, "pid": 1, "ts": 1, "args": {URL: 1}},
        event("user_annotation", f"load {URL}", 0, max_tokens=5, GITHUB_TOKEN=S),
        event("cpu_op", "fetch", 1, **{"Concrete Inputs": [URL], "Input type": ["Scalar"], "Input Dims": [[]]}),
        event("cuda_runtime", "cudaLaunchKernel", 1, correlation=1),
        event("kernel", "gemm", 8, correlation=1, device=0, stream=7) | {"pid": 0, "tid": 7},
        event(URL, "other", 20) | {"pid": URL, "tid": URL},
        *(event("user_annotation", text, 30 + 10 * n, text=text) for n, text in enumerate(FORMS + IN_TEXT)),
    ]
    keys = dict.fromkeys(CREDENTIAL_KEYS, S) | {"all": FORMS + IN_TEXT + IN_STRUCTURES, "eos_token": "</s>"}
    (path := folder / "leaky.json").write_bytes(as_trace(*events, host_name=URL, **keys))
    return path


def files_with_secret(warehouse):
    """Parquet is read with its dictionaries, which may hold more than the rows do."""
    found = []
    for path in (path for path in warehouse.path.rglob("*") if path.is_file()):
        contents = [path.read_bytes()]
        if path.suffix == ".gz":
            contents.append(gzip.decompress(contents[0]))
        elif path.suffix == ".parquet":
            table = pq.read_table(path, read_dictionary=pq.read_schema(path).names, arrow_extensions_enabled=False)
            chunks = [chunk for column in table.columns for chunk in column.chunks]
            contents += [getattr(chunk, "dictionary", chunk).to_pylist() for chunk in chunks]
        if holds_secret(contents):
            found.append(path.relative_to(warehouse.path))
    return found


def test_no_stored_byte_holds_a_secret(tmp_path):
    warehouse = ingested(tmp_path, leaky_trace(tmp_path))
    assert files_with_secret(warehouse) == []
    assert value(warehouse, "SELECT metadata ->> 'eos_token' FROM traces") == "</s>"
    assert value(warehouse, "SELECT args FROM events WHERE name = $1", f"load {CLEAN_URL}") == '{"max_tokens":5}'
    before = diagnostics(warehouse)
    assert before["environment_dropped"] > 0
    assert (warehouse.refresh(step_pattern="").derived, diagnostics(warehouse)) == (1, before)


def test_refresh_removes_what_an_earlier_release_stored(tmp_path):
    with pytest.MonkeyPatch.context() as earlier:
        earlier.setitem(versions.DERIVATIONS, "secrets", 1)
        earlier.setattr(secrets, "without_secrets", lambda value, _: value)
        earlier.setattr(secrets, "from_facts", lambda _, batch: (batch, 0))
        earlier.setattr(secrets, "from_text", lambda text: text)
        warehouse = ingested(tmp_path, leaky_trace(tmp_path))
    assert {"events.parquet", "counters.parquet", "record.json.gz"} <= {p.name for p in files_with_secret(warehouse)}
    (tmp_path / "leaky.json").unlink()
    assert (warehouse.refresh().derived, files_with_secret(warehouse)) == (1, [])


def test_runs_stay_comparable_across_versions_of_it(tmp_path):
    nights = [write_job(tmp_path / f"{n:02}", Job(steps=3, seed=n, noise=0.001, time=night(n))) for n in range(10)]
    with pytest.MonkeyPatch.context() as earlier:
        earlier.setitem(versions.DERIVATIONS, "secrets", 1)
        warehouse = ingested(tmp_path, *nights[:8])
    warehouse.ingest(nights[8:], jobs=1)
    assert rows(warehouse, "SELECT what, count(*) FROM stale_traces GROUP BY what") == [("secrets", 8)]
    assert warehouse.trend().series[0].warnings == []
    checks = [warehouse.check("07"), warehouse.check("08"), warehouse.check("08", baseline="07")]
    assert [check.verdict for check in checks] == ["pass"] * 3
    assert not [warning for warning in warehouse.diff("07", "08").warnings if "refresh" in warning]
