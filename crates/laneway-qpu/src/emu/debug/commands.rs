//! The table of commands, and how a line names one.

use std::io::Write;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;

use super::args::{Args, choose, split};
use super::listing::{backtrace, disassemble, show_position};
use super::{CommandError, Debugger, Result};

struct Command {
    /// Its name, then its short forms.
    names: &'static [&'static str],
    usage: &'static str,
    help: &'static str,
    run: fn(&mut Debugger, Args<'_>, &mut dyn Write) -> Result,
}

macro_rules! commands {
    ($($($name:literal)|+, $usage:literal, $run:expr, $help:literal;)*) => {
        &[$(Command { names: &[$($name),+], usage: $usage, help: $help, run: $run }),*]
    };
}

const COMMANDS: &[Command] = commands! {
    "step" | "s" | "si" | "stepi", " [N]",
        |it, args, out| it.runner().step(args, out),
        "Run N instructions of this QPU";
    "next" | "n" | "ni" | "nexti", " [N]",
        |it, args, out| it.runner().next(args, out),
        "The same, but over macros and calls";
    "continue" | "c", " [N]",
        |it, args, out| it.runner().resume(args, out),
        "Run until something stops the QPUs, N times";
    "until" | "u" | "advance", " PLACE",
        |it, args, out| it.runner().until(args, out),
        "Run until this QPU comes to a place";
    "reverse-step" | "rs" | "rsi" | "reverse-stepi", " [N]",
        |it, args, out| it.runner().reverse_step(args, out),
        "Undo N instructions of this QPU";
    "reverse-continue" | "rc", "",
        |it, _, out| it.runner().reverse_continue(out),
        "Go back to the stop before";
    "start", "",
        |it, _, out| it.runner().start(out),
        "Go back to the first instruction";
    "run" | "r", "",
        |it, args, out| it.runner().rerun(args, out),
        "Start again, and continue";
    "break" | "b", " [PLACE] [if TEST]",
        |it, args, out| it.points.add_breakpoint(&it.inferior, args, out),
        "Stop when a QPU comes to a place";
    "watch", "[/F] VALUE",
        |it, args, out| it.points.add_watchpoint(&it.inferior, args, out),
        "Stop when a value changes";
    "delete" | "d", " [N]...",
        |it, args, _| it.points.delete(args),
        "Delete breakpoints and watchpoints";
    "print" | "p", "[/F] VALUE",
        |it, args, out| it.printer.print(&it.inferior, args, out),
        "Show a value";
    "display", "[/F] VALUE",
        |it, args, out| it.printer.display(&it.inferior, args, out),
        "Show a value at every stop";
    "undisplay", "",
        |it, _, _| it.printer.undisplay(),
        "Stop doing that";
    "x", "[/NFU] [ADDRESS]",
        |it, args, out| it.printer.examine(&it.inferior, args, out),
        "Show N elements of memory";
    "info" | "i", "[/F] [TOPIC]",
        |it, args, out| it.info().topic(args, out),
        "Show a part of the machine";
    "list" | "l", " [PLACE]",
        |it, args, out| it.lister.list(&it.inferior, args, out),
        "Show source lines";
    "disassemble", " [PLACE]",
        |it, args, out| disassemble(&it.inferior, args, out),
        "Show instructions";
    "frame" | "f", "",
        |it, _, out| show_position(&it.inferior, out),
        "Say where this QPU is";
    "backtrace" | "bt" | "where", "",
        |it, _, out| backtrace(&it.inferior, out),
        "Show the macros and loops that it is in";
    "qpu" | "t" | "thread", " [N]",
        |it, args, out| it.runner().choose_qpu(args, out),
        "Turn to another QPU";
    "help" | "h", " [COMMAND]", help, "Show this";
    "quit" | "q" | "exit", "", |_, _, _| Ok(()), "Leave";
};

const TERMS: &str = "\
PLACE    LABEL, LINE, FILE:LINE or *OFFSET
VALUE    r0, ra1, a .set name, flags, pc, unif, vpm[ROW], sem[N], mutex, a
         buffer or *ADDRESS; add [N] for one lane or element
ADDRESS  a sum such as out+64*qpu_num; a register gives its lane 0
TEST     VALUE == != < <= > or >= a number; it holds if it does in any lane
F        d signed, u unsigned, f float, x hex; for x also i, instructions
U        b byte, h half, w word";

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    COMMANDS.iter().map(|command| command.names[0])
}

pub(super) fn execute(
    debugger: &mut Debugger,
    line: &str,
    out: &mut dyn Write,
) -> Result<ControlFlow<()>> {
    let (name, args) = split(line.split('#').next().unwrap_or_default());
    if name.is_empty() && args.format.is_empty() && args.text.is_empty() {
        return Ok(ControlFlow::Continue(()));
    }
    let Command {
        names, usage, run, ..
    } = find(name)?;
    let has_surplus = (!args.text.is_empty() && usage.is_empty())
        || (!args.format.is_empty() && !usage.starts_with("[/"));
    if has_surplus || (args.text.is_empty() && usage.ends_with(char::is_alphabetic)) {
        refuse!("usage: {}{usage}", names[0]);
    }
    debugger.interrupted.store(false, Relaxed);
    run(debugger, args, out)?;
    Ok(match names[0] {
        "quit" => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    })
}

pub(super) fn command_to_repeat(line: &str) -> Option<&str> {
    match find(split(line).0).ok()?.names[0] {
        name @ ("list" | "x") => Some(name),
        "step" | "next" | "continue" | "reverse-step" | "reverse-continue" => Some(line),
        _ => None,
    }
}

fn find(name: &str) -> Result<&'static Command> {
    let index = choose(
        "command",
        name,
        COMMANDS.iter().map(|command| command.names),
    )?;
    Ok(&COMMANDS[index])
}

fn help(_: &mut Debugger, args: Args<'_>, out: &mut dyn Write) -> Result {
    let commands = match args.text {
        "" => COMMANDS,
        name => std::slice::from_ref(find(name)?),
    };
    for Command {
        names, usage, help, ..
    } in commands
    {
        let short = names.get(1).unwrap_or(&"");
        say!(
            out,
            "{:<25} {short:<3} {help}",
            format!("{}{usage}", names[0])
        );
    }
    let topics: Vec<_> = super::info::topics().collect();
    say!(out, "\n{TERMS}\nTOPIC    {}", topics.join(" "));
    Ok(())
}
