//! Check digits, context and the choice of kinds.

use std::borrow::Cow;

use super::{all_kinds, assert_scrubs};
use crate::scrub::{Kind, Scrubber};

#[test]
fn a_text_without_a_find_is_borrowed() {
    assert!(matches!(all_kinds().scrub("due 2024-03-15", None), Cow::Borrowed(_)));
}

#[test]
fn only_the_chosen_kinds_are_found() {
    let samples = [
        "415-555-0132",
        "ann@example.com",
        "4111 1111 1111 1111",
        "DE89 3704 0044 0532 0130 00",
        "219-09-9999",
        "11010519491231002X",
        "203.0.113.9",
        "pwd=fake",
    ];
    for kind in Kind::ALL {
        assert_eq!(Kind::from_word(kind.word()), Some(kind));
        let scrubber = Scrubber::new([kind], []).unwrap();
        for (other, sample) in Kind::ALL.into_iter().zip(samples) {
            assert_eq!(scrubber.scrub(sample, None) != sample, other == kind, "{kind:?} {sample}");
        }
    }
}

#[test]
fn a_number_that_fails_its_check_stays() {
    for text in [
        "card 4111 1111 1111 1112",
        "card 1111 1111 1111 1117",
        "IBAN DE88 3704 0044 0532 0130 00",
        "身份证110105194912310021",
        "身份证110105194902310026",
        "SSN 000-12-3456, SSN 666-12-3456, SSN 900-12-3456, SSN 123-00-4567, SSN 123-45-0000",
        "ip 203.0.113.256, ip 203.0.113.9.1, ip 2001:db8::1::2",
    ] {
        assert_scrubs(text, None);
    }
}

#[test]
fn the_nearest_label_decides() {
    for text in [
        "Phone support ticket 12345678",
        "Order 12345678, phone «phone 87654321»",
        "订单13812345678，订单手机号«phone 13812345678»",
        "Thanks for the order. «phone 415-555-0132»",
        "Sent the invoice to «phone 415-555-0132»",
        "Caller ID «phone 4155550132»",
        "Tel.-Nr. «phone 1234567», Bestellnummer 0612345678",
        "Sales reached 1250000, and Ann can be reached at «phone 5550132»",
        "«phone 555 0132» (home), 1 200 000 mobile users",
        "version 10.2.0.14 on «ip 10.2.0.14»",
        "card «card 4222222222222», bar code 4222222222222",
    ] {
        assert_scrubs(text, None);
    }
}

#[test]
fn neighbouring_numbers_are_told_apart() {
    for text in [
        "«phone 13812345678» «phone 13912345678»",
        "2024-03-15 «phone 030 1234567» 10:30",
        "1) «phone 415-555-0132» 2) «phone (415) 555-0133»",
        "«card 4111 1111 1111 1111» 12/27 123",
        "«phone +1 415 555 0132» 10 times",
        "«ip 10.0.0.10»-«ip 10.0.0.20», «ip 10.1.0.0»/16",
        "«email 13812345678@example.com»",
        "«phone (+86) 138 1234 5678» («phone 13912345678»)",
    ] {
        assert_scrubs(text, None);
    }
}

#[test]
fn a_members_name_is_context() {
    for name in ["mobile", "tel", "手机号", "homePhone2", "PHONE_NUMBER", "Telefonnummer"] {
        assert_scrubs("«phone 62345678»", Some(name));
    }
    for name in ["note", "hotel", "phoneId", "callAt", "contact", "text"] {
        assert_scrubs("62345678", Some(name));
    }
    for name in ["id", "orderNo", "amount", "timestamp", "version", "订单号"] {
        assert_scrubs("13812345678", Some(name));
        assert_scrubs("10.2.0.14", Some(name));
        assert_scrubs("ask «phone 13812345678»", Some(name));
    }
    assert_scrubs("«ssn 219099999»", Some("ssn"));
    assert_scrubs("«card 2221000000000009»", Some("card_no"));
}

#[test]
fn a_json_number_goes_only_where_its_name_says_what_it_is() {
    for (digits, name, expected) in [
        ("13812345678", "mobile", Some("[phone]")),
        ("13812345678.0", "contactPhone", Some("[phone]")),
        ("4111111111111111", "cardNumber", Some("[card]")),
        ("54286917", "ssn", Some("[ssn]")),
        ("440524188001010014", "idCard", Some("[cn-id]")),
        ("13812345678", "value", None),
        ("4111111111111111", "id", None),
        ("4111111111111112", "card", None),
        ("1710498030", "phoneVerifiedAt", None),
        ("-1.3812345e10", "mobile", None),
        ("1", "mobile", None),
    ] {
        assert_eq!(all_kinds().number(digits, name), expected, "{name}");
    }
}

#[test]
fn typographic_spaces_and_hyphens_count_as_plain_ones() {
    let marked = "«card 4111\u{A0}1111\u{A0}1111\u{A0}1111», «ssn 219\u{2011}09\u{2011}9999», \
                  «phone 06\u{202F}12\u{202F}34\u{202F}56\u{202F}78»";
    assert_scrubs(marked, None);
}
