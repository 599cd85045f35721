// Running sums. One launch adds up blocks of elements, those totals are scanned in the same way, and another launch
// goes through each block from the total before it. That is two additions for each element, and a few more.
//
// An array is `len` elements of `width` components, and a thread takes one component of one block.

/// This thread's first scalar, and the number of elements in its block.
fn own_block(len: i32, width: i32, block: i32) -> (i32, i32) {
    let start = tid() / width * block;
    (start * width + tid() % width, block.min(len - start))
}

/// A total may wrap although no running sum overflows. The sums that follow from it then wrap back.
fn integer_totals<T>(totals: &mut Array<T>, from: &Array<T>, len: i32, width: i32, block: i32) {
    let (first, count) = own_block(len, width, block);
    let mut total = T::ZERO;
    for k in 0..count {
        total += from[first + k * width];
    }
    totals[tid()] = total;
}

/// `ends` has the running sum at the end of each block.
fn integer_sums<T>(out: &mut Array<T>, from: &Array<T>, ends: &Array<T>, len: i32, width: i32, block: i32, may_wrap: bool) {
    let (first, count) = own_block(len, width, block);
    let mut total = if tid() < width { T::ZERO } else { ends[tid() - width] };
    for k in 0..count {
        let value = from[first + k * width];
        let (sum, overflows) = total.overflowing_add(value);
        if overflows && !may_wrap {
            report_overflow(total, value);
        }
        total = sum;
        out[first + k * width] = sum;
    }
}

/// There may be no type that holds the sum, so its last digit is printed apart.
fn report_overflow<T>(a: T, b: T) {
    let ones = a % 10 + b % 10;
    let tens = a / 10 + b / 10 + ones / 10;
    let last = (ones % 10).abs_diff(0);
    if intrinsic::is_signed::<T>() {
        panic!("the running sum {}{} does not fit `i{}`", tens, last, T::BITS);
    } else {
        panic!("the running sum {}{} does not fit `u{}`", tens, last, T::BITS);
    }
}

/// Adds a scalar to a pair of a sum and what rounding has dropped from it. With `is_paired`, the array holds such pairs.
fn add_exactly<S, T>([sum, lost]: [S; 2], from: &Array<T>, position: i32, is_paired: bool) -> [S; 2] {
    let value = from[if is_paired { 2 * position } else { position }] as S;
    let lost_before = if is_paired { from[2 * position + 1] as S } else { S::ZERO };
    let new_sum = sum + value;
    let taken = new_sum - sum;
    [new_sum, lost + (((sum - (new_sum - taken)) + (value - taken)) + lost_before)]
}

/// The totals are pairs.
fn float_totals<S, T>(totals: &mut Array<S>, from: &Array<T>, len: i32, width: i32, block: i32, is_paired: bool) {
    let (first, count) = own_block(len, width, block);
    let mut total = [S::ZERO; 2];
    for k in 0..count {
        total = add_exactly(total, from, first + k * width, is_paired);
    }
    totals[2 * tid()] = total[0];
    totals[2 * tid() + 1] = total[1];
}

/// `ends` has pairs, and `out` has them if `from` does.
fn float_sums<S, T>(out: &mut Array<T>, from: &Array<T>, ends: &Array<S>, len: i32, width: i32, block: i32, is_paired: bool) {
    let (first, count) = own_block(len, width, block);
    let before = tid() - width;
    let mut total = if before < 0 { [S::ZERO; 2] } else { [ends[2 * before], ends[2 * before + 1]] };
    for k in 0..count {
        let position = first + k * width;
        total = add_exactly(total, from, position, is_paired);
        let [sum, lost] = total;
        if is_paired {
            out[2 * position] = sum as T;
            out[2 * position + 1] = lost as T;
        } else {
            out[position] = (if lost.is_finite() { sum + lost } else { sum }) as T;
        }
    }
}
