//! Seeded texts: numbers of every format must go, and their look-alikes must stay.

use fastrand::Rng;

use super::{all_kinds, assert_scrubs};

const SENTENCES: [&str; 7] = [
    "{}",
    "We noted {} yesterday.",
    "Update: {}, thanks",
    "客户留下了{}请跟进",
    "备注：{}。",
    "Bitte {} prüfen",
    "Voir ({}) demain",
];

/// Fills in a shape: `#` is any digit, `N` one from 2 to 9, and `H` a hexadecimal one.
fn fill(rng: &mut Rng, shape: &str) -> String {
    let fill = |c| match c {
        '#' => rng.digit(10),
        'N' => rng.char('2'..='9'),
        'H' => rng.digit(16),
        c => c,
    };
    shape.chars().map(fill).collect()
}

/// Draws until the check passes. The checks below are written apart from the scrubber's own.
fn draw(rng: &mut Rng, shape: &str, check: fn(&[u32]) -> bool) -> String {
    let values = |text: &str| text.chars().filter_map(|c| c.to_digit(36)).collect::<Vec<_>>();
    std::iter::repeat_with(|| fill(rng, shape)).find(|text| check(&values(text))).unwrap()
}

fn luhn(digits: &[u32]) -> bool {
    let doubled = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9];
    let pairs = digits.rchunks(2).map(|pair| match *pair {
        [first, second] => doubled[first as usize] + second,
        _ => pair[0],
    });
    pairs.sum::<u32>() % 10 == 0
}

fn mod_97(values: &[u32]) -> bool {
    let decimal: String = values[4..].iter().chain(&values[..4]).map(u32::to_string).collect();
    decimal.parse::<u128>().unwrap() % 97 == 1
}

fn mod_11(digits: &[u32]) -> bool {
    let weights = [7, 9, 10, 5, 8, 4, 2, 1, 6, 3, 7, 9, 10, 5, 8, 4, 2];
    let sum: u32 = digits.iter().zip(weights).map(|(digit, weight)| digit * weight).sum();
    char::from_digit(digits[17], 36) == "10x98765432".chars().nth(sum as usize % 11)
}

fn full_width(text: &str) -> String {
    let widen = |c| if c == ' ' { '\u{3000}' } else { char::from_u32(c as u32 + 0xFEE0).unwrap() };
    text.chars().map(widen).collect()
}

#[test]
fn every_format_goes_whole_without_a_label_in_either_width() {
    type Check = fn(&[u32]) -> bool;
    let formats: [(&str, Check, &str); 7] = [
        (
            "phone",
            |_| true,
            "(N##) N##-####|N##-N##-####|N##.N##.####|1-8##-N##-####|+1 N## N## ####|+1N##N######|\
             +44 20 #### ####|+44 (0)7### ######|07### ######|+49 N# #######|0N## / ######|\
             0N ## ## ## ##|+33 N ## ## ## ##|0033 N ## ## ## ##|6## ## ## ##|+7 9## ###-##-##|\
             13#########|18# #### ####|15#-####-####|+86 19#########|008617#########|\
             0N##-N#######|(010) N### ####|02#-N#######-###|400-###-####",
        ),
        (
            "card",
            luhn,
            "4###############|4### #### #### ####|52##-####-####-####|37## ###### #####|\
             6011############|622################|62## #### #### #### ###|24## #### #### ####",
        ),
        ("iban", mod_97, "DE####################|GB## WEST #### #### #### ##|nl##abna##########"),
        ("ssn", |_| true, "4##-N#-N###|0N#-#N-###N"),
        ("cn-id", mod_11, "3101##19##0N1#####|4403##200#112####X|1101## 19##0N0N ####"),
        ("ip", |_| true, "1##.N#.#.1##|N#.1##.N#.N|2001:db8::HHHH|2HHH:H:HH:HHH:HHHH:H:H:HHHH"),
        ("email", |_| true, "user###@example.com|a.b+H@mail.example.co.uk"),
    ];
    let mut rng = Rng::with_seed(1);
    for (kind, check, shapes) in formats {
        for shape in shapes.split('|').flat_map(|shape| [shape; 10]) {
            let value = draw(&mut rng, shape, check);
            for value in [full_width(&value), value] {
                for sentence in SENTENCES {
                    assert_scrubs(&sentence.replace("{}", &format!("«{kind} {value}»")), None);
                }
            }
        }
    }
}

#[test]
fn dates_amounts_versions_and_ids_stay() {
    let shapes = "20##-0N-1#|0N/1#/20##|1#.0N.20## 1#:3#|0N-0N-20## 1#:2#:3#|20##0N1#|20##年N月1#日|\
        20##-0N-2#T1#:3#:4#.######+08:00|0N.0N.2# - 1#.0N.2#|0N:3#-1#:0#|0N.30-1#.00|19##-20##|\
        N,###,###.##|N## ### ###|N.###.###,##|N# ### ###,## €|¥1##########|1##########.##|\
        1##########元|-N#.#######|+N#.#######|0.###########|+N ### ###.##|N.#.##|v1#.#.#.##|N.#.#.#|\
        1#.#.#####.####|HHHHHHHH-HHHH-4HHH-aHHH-HHHHHHHHHHHH|########-####-4###-8###-############|\
        HHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHH|HH:HH:HH:HH:HH:HH|17########|17###########|\
        17##############|1##################|7##################|4##################|\
        20##0N1###########|2#0N1###########|ORD-20##-######|SO1##########|1##-#######-#######|\
        N#######|N#########|0####-####|978-#-###-#####-#|94## #### #### #### #### ##";
    let mut rng = Rng::with_seed(2);
    for shape in shapes.split('|').flat_map(|shape| [shape; 300]) {
        let sentence = rng.choice(SENTENCES).unwrap();
        assert_scrubs(&sentence.replace("{}", &fill(&mut rng, shape)), None);
    }
}

const PIECES: &str = "1|0|12|012|4111|13812345678|１|＋|（|：|＠|，|\u{A0}|\u{2011}| |-|.|/|(|)|+|:|::|@|=|,|\
    %40|X|a|Ab|İ|é|号|😀|\0|\n|tel|ext|card|DE89|a.bc|://|pwd=|pwd=://a:b@|eyJ|sk-|Bearer |-----BEGIN|\
    -----END| PRIVATE KEY";

#[test]
fn no_mixture_of_fragments_panics() {
    let (pieces, scrubber): (Vec<_>, _) = (PIECES.split('|').collect(), all_kinds());
    let mut rng = Rng::with_seed(3);
    for _ in 0..20_000 {
        let text: String =
            (0..rng.usize(..40)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        scrubber.scrub(&text, Some(&text));
        scrubber.number("13812345678", &text);
    }
}
