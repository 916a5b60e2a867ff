//! The words that say what a number is, in English, German, French and Chinese.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::Kind;
use super::chars::is_letter;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Label(Kind),
    /// A word that is a label only with a link or a colon: `reached at`, but not `sales reached`.
    Cue(Kind),
    /// The label of a number that must stay.
    Other,
    /// A currency or a unit, which may also follow its number.
    Unit,
    /// A word that may stand between any label and its number.
    Filler,
    /// A word that ties a number to a kind's label, but not to another: `sent the invoice to`.
    Link,
}

/// `_` joins the words of a phrase, and `*` stands for the rest of a compound word.
const WORDS: [(Meaning, &str); 10] = [
    (
        Meaning::Label(Kind::Phone),
        "*phone phones phoneno phonenum* tel telno ph mob mobile mobiles mobileno mobilenum* cell
         fax landline hotline msisdn whatsapp call caller_id callback dial
         my_number his_number her_number their_number our_number new_number contact_number
         contact_no *telefon* telefax handy handyn* mobil mobiln* mobilfunk* festnetz* rufn* faxn*
         durchwahl tél téléphon* portable mon_numéro teléfono móvil celular cellulare telefoon*
         shouji* dianhua lxdh sjh sjhm 电话 電話 手机 手機 座机 固话 传真 傳真 热线 总机 致电 来电
         回电 拨打 联系方式 的号码 新号码 用号码 vx wx",
    ),
    (
        Meaning::Cue(Kind::Phone),
        "called calling caller dialed dialled ring text texted sms voicemail reach reached reachable
         answering contact office desk home anruf* *rufen rückruf* erreichbar erreichen
         fixe appel* rappel* joindre joignable contacter 联系 聯繫 联络 拨 微信",
    ),
    (
        Meaning::Label(Kind::Card),
        "card cards cardno cardnum* creditcard* bankcard* cc ccn pan credit debit visa mastercard
         amex maestro discover diners jcb unionpay *karte *kartenn* carte cb tarjeta 卡 银联 账号 账户",
    ),
    (
        Meaning::Label(Kind::Ssn),
        "ssn ssns ss social social_security tin tax_id taxpayer_id national_id 社会安全 社安",
    ),
    (
        Meaning::Label(Kind::CnId),
        "id_card idcard* id_no idno id_number identity national_id cert_no sfz* 身份证 身份證 证件",
    ),
    (
        Meaning::Label(Kind::Ip),
        "ip ips ipv addr address host server dns nameserver resolver gateway proxy ping client peer
         remote src dst login connect* request* traffic http https adresse 地址 服务器 网关 主机 登录",
    ),
    (
        Meaning::Other,
        "id ids uid uuid userid order orders orderno orderid invoice invoices inv ticket tickets
         case ref reference tracking shipment parcel waybill transaction txn trade trace serial sn
         sku part item model batch lot po contract policy customer_no isbn ean upc gtin barcode imei
         zip amount total price balance sum count revenue size offset timestamp ts epoch created_at
         updated_at version ver v build release firmware upgraded_to upgraded_from updated_to
         section chapter clause quote commit hash memory
         angebot* kundenn* bestell* auftrag* rechnung* artikel* sendung* vertrag*
         steuern* serienn* vorgang* beleg* konton* betrag summe umsatz kapitel abschnitt blz
         commande devis facture dossier colis suivi contrat réf référence montant siret siren
         单号 订单 运单 工单 编号 编码 代码 流水 工号 学号 序列号 批次 发票 合同 条码 金额 总额 合计
         余额 时间戳 版本 升级到 升级至 固件 $",
    ),
    (
        Meaning::Unit,
        "€ £ ¥ ￥ % usd eur gbp chf cny rmb jpy euro euros dollars yuan bytes kb mb gb ms km kg
         元 円 亿",
    ),
    (
        Meaning::Filler,
        "number numbers num no nr n is was are work business primary secondary main direct alt list
         value raw nummer ist lautet numéro est 号 號 码 碼 是 为 為",
    ),
    (
        Meaning::Link,
        "me us him her them at on to from back via or unter mich uns sie ihn an auf de le au moi nous
         的 打 我",
    ),
];

static VOCABULARY: LazyLock<(AhoCorasick, Vec<Meaning>)> = LazyLock::new(|| {
    let entries = WORDS.iter().flat_map(|&(meaning, words)| {
        words.split_whitespace().map(move |word| {
            let edge = |c: Option<char>| if c.is_some_and(is_letter) { " " } else { "" };
            let (open, close) = (edge(word.chars().next()), edge(word.chars().last()));
            (format!("{open}{}{close}", word.trim_matches('*').replace('_', " ")), meaning)
        })
    });
    let (words, meanings): (Vec<_>, _) = entries.unzip();
    let automaton =
        AhoCorasick::builder().kind(Some(AhoCorasickKind::DFA)).prefilter(false).build(words);
    (automaton.expect("the vocabulary is small"), meanings)
});

/// The known words in normalized text, in the order of their ends.
pub(super) fn find(words: &[u8]) -> impl Iterator<Item = (Meaning, Range<usize>)> {
    let (automaton, meanings) = &*VOCABULARY;
    automaton.find_overlapping_iter(words).map(|found| {
        // A stem stands for its whole word, up to and with the space after it.
        let is_stem = words[found.end() - 1].is_ascii_alphabetic();
        let rest = words[found.end()..].iter().position(|&byte| !is_stem || byte == b' ');
        let end = found.end() + rest.map_or(0, |rest| rest + usize::from(is_stem));
        (meanings[found.pattern()], found.start()..end)
    })
}
