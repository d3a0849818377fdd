"""What --help prints. These are not with the other phrases, since reading those would slow it."""

SCREEN = {
    "usage": {"en": "Usage: {command} [OPTIONS] {rest}", "zh": "用法：{command} [选项] {rest}"},
    "command_line": {"en": "COMMAND [ARGS]...", "zh": "命令 [参数]..."},
    "arguments": {"en": "Arguments:", "zh": "参数："},
    "commands": {"en": "Commands:", "zh": "命令："},
    "options": {"en": "Options:", "zh": "选项："},
    "help": {"en": "Show this help.", "zh": "显示本帮助。"},
    "exit_status": {
        "en": "Exit status: 0 no fault, 1 faults, 2 could not do the job.",
        "zh": "退出码：0 没有缺陷，1 发现缺陷，2 未能完成任务。",
    },
}

# By the name of a command's parameter.
SHARED = {
    "apis": {"en": "Such as aclnnAbs. By default all of them.", "zh": "接口名，如 aclnnAbs。默认为全部接口。"},
    "soc": {"en": "A2, A3, A5, 910, 310P, 310B or a long name.", "zh": "A2、A3、A5、910、310P、310B 或芯片全名。"},
    "docs": {"en": "Take rules from these pages; a later path wins.", "zh": "从这些资料读取规则；靠后的路径优先。"},
    "contracts": {"en": "Your own contracts and overlays, in TOML.", "zh": "自己的契约和补充规则（TOML）。"},
    "definitions": {"en": "Your own operator definitions, in Python.", "zh": "自己的算子定义（Python）。"},
    "source": {
        "en": "Take what the library checks from this source, and not from the bundle.",
        "zh": "从该源码读取算子库的校验，而不使用内置的数据。",
    },
    "seed": {
        "en": "The same seed gives the same cases. By default {default}.",
        "zh": "随机种子，相同则用例相同。默认为 {default}。",
    },
    "as_json": {"en": "Print JSON lines.", "zh": "输出 JSON，每行一条。"},
    "out": {"en": "Where to write. By default a new aclprobe-out folder.", "zh": "输出目录。默认新建 aclprobe-out。"},
    "target": {
        "en": "A toolkit's folder, or the CPU reference. By default $ASCEND_HOME_PATH.",
        "zh": "toolkit 目录，或 CPU 参考实现。默认为 $ASCEND_HOME_PATH。",
    },
    "devices": {"en": "By default one healthy, idle device.", "zh": "使用的设备。默认选一个健康且空闲的。"},
    "timeout": {
        "en": "For one step of one call. By default {default}.",
        "zh": "单次调用中每一步的超时。默认为 {default}。",
    },
    "baseline": {"en": "Known findings, which fail no run.", "zh": "基线：其中的已知问题不会使检查失败。"},
    "lang": {"en": "The language. By default the locale's.", "zh": "输出语言。默认跟随系统语言设置。"},
}

# By command: "about", and the parameters whose text is not the shared one.
COMMANDS = {
    "aclprobe": {
        "about": {
            "en": "Makes the documentation of Ascend's aclnn operators executable.",
            "zh": "让昇腾 aclnn 算子的资料变得可执行。",
        },
        "version": {"en": "Show the version.", "zh": "显示版本号。"},
        "install_completion": {"en": "Set up completion for the current shell.", "zh": "为当前 shell 安装命令补全。"},
        "show_completion": {"en": "Print the script for that completion.", "zh": "打印命令补全脚本。"},
    },
    "demo": {
        "about": {
            "en": "Find five known faults in the CPU reference. Needs no NPU.",
            "zh": "在 CPU 参考实现中找出五个已知缺陷。无需 NPU。",
        },
    },
    "check": {
        "source": {
            "en": "Take root causes, and what the library checks, from this source.",
            "zh": "从该源码仓库定位根因，并获取算子库实际的校验。",
        },
        "about": {"en": "Find where an operator library breaks its pages.", "zh": "找出算子库与资料不符之处。"},
        "cases": {"en": "Cases per API. By default 1000.", "zh": "每个接口的用例数。默认为 1000。"},
        "jobs": {"en": "Worker processes in all.", "zh": "工作进程总数。"},
        "phase1_only": {"en": "Launch no kernel.", "zh": "只调用第一段接口，不执行 kernel。"},
        "calls": {
            "en": "Run these calls: a trace's calls.jsonl, other JSON lines, or TTK's CSV.",
            "zh": "运行该文件中的调用：trace 生成的 calls.jsonl、其他 JSON 行，或 TTK 的 CSV。",
        },
        "minutes": {"en": "A time budget, shared by the APIs.", "zh": "所有接口合计的时间预算（分钟）。"},
        "ray": {"en": "Run on the NPUs of this Ray cluster.", "zh": "在该 Ray 集群的 NPU 上运行。"},
        "resume": {"en": "Go on with the campaign in --out.", "zh": "继续 --out 目录中未完成的检查。"},
    },
    "doctor": {
        "about": {
            "en": "Check the toolkit, the devices and one known-good call.",
            "zh": "检查 toolkit 和设备，并试运行一次正确的调用。",
        },
        "devices": {"en": "By default every healthy, idle device.", "zh": "要检查的设备。默认为所有健康且空闲的。"},
    },
    "replay": {
        "about": {
            "en": "Run saved findings on a toolkit, and say which are fixed.",
            "zh": "在 toolkit 上重放已保存的问题，判断哪些已修复。",
        },
        "out": {"en": "The folder of a check or an audit.", "zh": "check 或 audit 的输出目录。"},
        "ids": {"en": "The findings to run. By default every fault.", "zh": "要重放的问题。默认为全部缺陷。"},
    },
    "report": {
        "about": {
            "en": "Write the reports again from OUT alone. Needs no toolkit.",
            "zh": "仅凭输出目录重新生成报告。无需 toolkit。",
        },
        "out": {"en": "The folder of a check, an audit or a trace.", "zh": "check、audit 或 trace 的输出目录。"},
        "source": {"en": "Add root causes from this source.", "zh": "从该源码仓库定位根因。"},
    },
    "compare": {
        "about": {
            "en": "List the new, fixed and unchanged findings of two campaigns.",
            "zh": "对比两次检查，列出新增、已修复和未变的问题。",
        },
        "old": {"en": "The earlier campaign's folder.", "zh": "较早一次检查的输出目录。"},
        "new": {"en": "The later campaign's folder.", "zh": "较晚一次检查的输出目录。"},
    },
    "explain": {
        "about": {
            "en": "Say which argument breaks which rule, and whose fault it is.",
            "zh": "说明调用的哪个参数违反了哪条规则，以及问题出在哪一方。",
        },
        "file": {"en": "Calls or a log; - is the standard input.", "zh": "调用文件或日志；- 表示标准输入。"},
        "returned": {
            "en": "The status that the library gave for these calls.",
            "zh": "算子库对这些调用实际返回的状态码。",
        },
    },
    "contracts": {
        "about": {
            "en": "Show each rule beside its sentence, and what was not read.",
            "zh": "显示契约：每条规则及其原文，以及未读懂的句子。",
        },
        "out": {"en": "Also write each contract there, as TOML.", "zh": "同时把每份契约以 TOML 写入该目录。"},
    },
    "cases": {
        "about": {"en": "Print test cases without running them.", "zh": "只输出测试用例，不运行。"},
        "apis": {"en": "Such as aclnnAbs.", "zh": "接口名，如 aclnnAbs。"},
        "count": {"en": "Cases per API. By default {default}.", "zh": "每个接口的用例数。默认为 {default}。"},
        "legal_only": {"en": "Only calls that break no rule.", "zh": "只输出不违反任何规则的调用。"},
        "written_as": {
            "en": "JSON lines, or TTK's CSV. By default {default}.",
            "zh": "JSON 行，或 TTK 的 CSV。默认为 {default}。",
        },
    },
    "audit": {
        "about": {
            "en": "Find where operator source breaks its pages. Needs no NPU.",
            "zh": "找出算子源码与资料不符之处。无需 NPU。",
        },
        "path": {
            "en": "A clone, an operator's folder or a custom operator project.",
            "zh": "源码仓库、单个算子的目录或自定义算子工程。",
        },
        "since": {"en": "Only the operators changed since this revision.", "zh": "只审查自该版本以来有变更的算子。"},
    },
    "trace": {
        "about": {
            "en": "Run a program, and list the calls that a chip will refuse.",
            "zh": "运行一个程序，列出芯片会拒绝其中的哪些调用。",
        },
        "command": {
            "en": "After --, such as python train.py.",
            "zh": "要运行的命令，写在 -- 之后，如 python train.py。",
        },
        "soc": {
            "en": "A2, A3, A5, 910, 310P or 310B. Repeat it for several chips; the reference plays the first.",
            "zh": "A2、A3、A5、910、310P 或 310B。可重复指定多种芯片；CPU 参考实现模拟其中的第一种。",
        },
        "refuse": {
            "en": "Let the reference refuse as a device would. By default it computes such a call and goes on.",
            "zh": "让 CPU 参考实现像真实设备一样拒绝调用。默认会照常计算，让程序继续运行。",
        },
    },
    "sdk": {
        "about": {
            "en": "Write the CPU reference as a toolkit, to run aclnn with no NPU.",
            "zh": "把 CPU 参考实现生成为 toolkit，无需 NPU 即可运行 aclnn 程序。",
        },
        "directory": {
            "en": "New, empty, or written by this command before.",
            "zh": "新目录、空目录，或本命令此前生成的目录。",
        },
        "strict": {
            "en": "Refuse all that the pages forbid, and not only what the library is predicted to refuse.",
            "zh": "拒绝资料不允许的全部调用，而不只是预计算子库会拒绝的调用。",
        },
        "faults": {
            "en": "Plant five faults that were reported from devices.",
            "zh": "植入五个曾在真实设备上被报告的缺陷。",
        },
    },
}
