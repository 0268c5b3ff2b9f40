//! The table of commands, and how a line names one.

use std::io::Write;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;

use super::Handler;
use super::args::{Args, choose, split};
use super::{CommandError, Debugger, Result};

struct Command {
    /// Its name, then its short forms.
    names: &'static [&'static str],
    usage: &'static str,
    help: &'static str,
    run: Handler,
}

macro_rules! commands {
    ($($($name:literal)|+, $usage:literal, $run:expr, $help:literal;)*) => {
        &[$(Command { names: &[$($name),+], usage: $usage, help: $help, run: $run }),*]
    };
}

const COMMANDS: &[Command] = commands! {
    "step" | "s" | "si" | "stepi", " [N]", Debugger::step, "Run N instructions of this QPU";
    "next" | "n" | "ni" | "nexti", " [N]", Debugger::next, "The same, but over macros and calls";
    "continue" | "c", " [N]", Debugger::resume, "Run until something stops the QPUs, N times";
    "until" | "u" | "advance", " PLACE", Debugger::until, "Run until this QPU comes to a place";
    "reverse-step" | "rs" | "rsi" | "reverse-stepi", " [N]", Debugger::reverse_step, "Undo N instructions of this QPU";
    "reverse-continue" | "rc", "", Debugger::reverse_continue, "Go back to the stop before";
    "start", "", Debugger::start, "Go back to the first instruction";
    "run" | "r", "", Debugger::rerun, "Start again, and continue";
    "break" | "b", " [PLACE] [if TEST]", Debugger::add_breakpoint, "Stop when a QPU comes to a place";
    "watch", "[/F] VALUE", Debugger::add_watchpoint, "Stop when a value changes";
    "delete" | "d", " [N]...", Debugger::delete, "Delete breakpoints and watchpoints";
    "print" | "p", "[/F] VALUE", Debugger::print, "Show a value";
    "display", "[/F] VALUE", Debugger::display, "Show a value at every stop";
    "undisplay", "", Debugger::undisplay, "Stop doing that";
    "x", "[/NFU] [ADDRESS]", Debugger::examine, "Show N elements of memory";
    "info" | "i", "[/F] [TOPIC]", Debugger::info, "Show a part of the machine";
    "list" | "l", " [PLACE]", Debugger::list, "Show source lines";
    "disassemble", " [PLACE]", Debugger::disassemble, "Show instructions";
    "frame" | "f", "", Debugger::frame, "Say where this QPU is";
    "backtrace" | "bt" | "where", "", Debugger::backtrace, "Show the macros and loops that it is in";
    "qpu" | "t" | "thread", " [N]", Debugger::choose_qpu, "Turn to another QPU";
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
