//! From an instruction to its line, by the table of its code object.

#![forbid(unsafe_code)]

/// For 3.10: how far the line of the instruction at `offset` bytes is from the code's first.
pub(super) fn in_pairs(mut table: impl Iterator<Item = u8>, offset: u64) -> Option<i64> {
    const NO_LINE: i8 = i8::MIN;
    let (mut end, mut line) = (0, 0);
    while end <= offset {
        end += u64::from(table.next()?);
        line += i64::from(
            Some(table.next()?.cast_signed())
                .filter(|&it| it != NO_LINE)
                .unwrap_or(0),
        );
    }
    Some(line)
}

/// The same for later versions, in which each entry begins with the only byte that has its top bit set.
pub(super) fn in_locations(mut table: impl Iterator<Item = u8>, offset: u64) -> Option<i64> {
    let (mut end, mut line) = (0, 0_i64);
    while end <= offset {
        let head = table.find(|byte| byte & 0x80 != 0)?;
        end += 2 * (u64::from(head & 7) + 1);
        line = line.wrapping_add(match (head >> 3) & 15 {
            form @ 10..=12 => i64::from(form) - 10,
            13 | 14 => signed_number(&mut table)?,
            _ => 0,
        });
    }
    Some(line)
}

/// Each byte has six bits, the lowest first, and a flag that more follow. The number's lowest bit is its sign.
fn signed_number(table: &mut impl Iterator<Item = u8>) -> Option<i64> {
    let mut number = 0;
    for shift in (0..36).step_by(6) {
        let byte = table.next()?;
        number |= i64::from(byte & 63) << shift;
        if byte & 64 == 0 {
            return Some(if number & 1 == 0 {
                number >> 1
            } else {
                -(number >> 1)
            });
        }
    }
    None
}

#[test]
fn lines_may_jump_far_and_back() {
    // Two bytes on the first line, four 200 lines on, and two without a line.
    let pairs = [2, 0, 0, 127, 4, 73, 2, 128];
    let lines = [0, 2, 4, 6, 8].map(|offset| in_pairs(pairs.into_iter(), offset));
    assert_eq!(lines, [Some(0), Some(200), Some(200), Some(200), None]);
    // One unit a line on, two units 100 lines on, and one unit 3 lines back.
    let locations = [0xd8, 4, 9, 0xe9, 64 + 8, 3, 0xf0, 7, 0, 1, 1];
    let lines = [0, 2, 4, 6, 8].map(|offset| in_locations(locations.into_iter(), offset));
    assert_eq!(lines, [Some(1), Some(101), Some(101), Some(98), None]);
}
