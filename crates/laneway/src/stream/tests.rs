//! What only the inside of a stream can arrange.

use crate::Runtime;

#[test]
fn tokens_stay_unique_across_a_wrap_of_the_local_id() {
    let mut tokens = Vec::new();
    let run = Runtime::new().unwrap().stream(|s| {
        s.scope(|s| {
            tokens.push(s.task("early", (), |()| {})?.token());
            s.rings.skip_to(1, u32::MAX.into());
            for _ in 0..2 {
                tokens.push(s.task("late", (), |()| {})?.token());
            }
            Ok(())
        })
    });
    assert_eq!(run.unwrap().task_count(), 3);
    assert_eq!(tokens, [0x001_0000_0000, 0x001_ffff_ffff, 0x101_0000_0000]);
}
