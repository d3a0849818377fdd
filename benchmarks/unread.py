"""How many sentences of a folder's pages stay unread, before and after the bundled corrections.

python benchmarks/unread.py [PAGES] [--apis] [--kinds] [--sentences]
"""

import argparse
import re
from collections import Counter
from pathlib import Path

from aclprobe.catalog import Catalog, Sources

PAGES = Path(__file__).resolve().parents[2] / "shared" / "pages-transformer"
# The first family that matches a name is the API's. Collectives are apart, whatever their names.
LANGUAGE_MODEL_FAMILIES = {
    "GroupedMatmul": r"GroupedMatmul",
    "FFN": r"aclnnFFN(?:V\d)?$",
    "MoE routing": r"aclnnMoe",
    "sparse attention and MLA": r"Sparse|Mla|Lightning|Nsa|BSA|Msa|Compressor",
    "KV caches and rotary": r"[Cc]ache|Rotary|Rope|Kv",
    "attention": r"Attention(?!Worker|ToFFN)",
    "quantized and NZ matmuls": r"(?i)(?:quant.*matmul|matmul.*(?:quant|nz))",
    "quantization": r"(?i)quant",
}
# The first kind whose words a sentence has is its kind.
KINDS = {
    "tables, each counted once": r" \| ",
    "a tensor's contents": r"元素|[的其数]值|递[增减]|前缀和|重复|非负|索引|自行保证|累[加积]|有效(?:token|长度)",
    "speed, accuracy and time-outs": r"性能|精度|超时|确定性",
    "limits in a scenario or a mode": r"场景|模式|量化|当|若|如果|时",
    "shapes and sizes": r"(?i)shape|[维轴]|长度|对齐|倍数|^[(\[（]",
    "dtypes, formats and strides": r"(?i)类型|dtype|格式|连续|float|int\d",
    "others": r"",
}


def kind_of(sentence):
    if sentence.text is None:
        return "rules that a correction dropped"
    if sentence.section == "errors":
        return "error rows"
    return next(name for name, words in KINDS.items() if re.search(words, sentence.text))


def family_of(contract):
    if contract.collective:
        return "collectives"
    return next((name for name, words in LANGUAGE_MODEL_FAMILIES.items() if re.search(words, contract.api)), "others")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("pages", type=Path, nargs="?", default=PAGES)
    parser.add_argument("--apis", action="store_true", help="a line for each API, the most unread first")
    parser.add_argument("--kinds", action="store_true", help="what is left of the language-model families, by kind")
    parser.add_argument("--sentences", action="store_true", help="each sentence that is unread after corrections")
    given = parser.parse_args()
    catalog = Catalog(Sources(docs=(given.pages,)))
    counts, kinds = {}, Counter()
    for api in sorted(catalog.pages.apis):
        corrected = catalog.stated(api)
        counts[api] = family_of(corrected), len(catalog.pages.contract(api).unread), len(corrected.unread)
        kinds.update(map(kind_of, corrected.unread) if counts[api][0] in LANGUAGE_MODEL_FAMILIES else ())
        for sentence in corrected.unread if given.sentences else ():
            print(f"{api}:{sentence.line}: {sentence.text}")

    def report(title, rows):
        print(f"{title:48}{len(rows):6}{sum(row[1] for row in rows):13}{sum(row[2] for row in rows):19}")

    print(f"{'unread sentences':48}  APIs  reader alone  with corrections")
    for api in sorted(counts, key=lambda api: -counts[api][2]) if given.apis else ():
        report(api, [counts[api]])
    for family in (*LANGUAGE_MODEL_FAMILIES, "collectives", "others"):
        report(family, [row for row in counts.values() if row[0] == family])
    report("the language-model families", [row for row in counts.values() if row[0] in LANGUAGE_MODEL_FAMILIES])
    report("all", list(counts.values()))
    for kind, count in kinds.most_common() if given.kinds else ():
        print(f"{kind:67}{count:19}")


if __name__ == "__main__":
    main()
