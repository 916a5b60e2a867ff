//! The words of a name, whichever way it is spelt.

/// `ownerIDCard_no2` is `owner`, `id`, `card`, `no`.
pub(crate) fn words(name: &str) -> Vec<String> {
    let (mut words, mut previous) = (Vec::<String>::new(), ' ');
    let mut letters = name.chars().peekable();
    while let Some(c) = letters.next() {
        if c.is_alphabetic() {
            let opens_word = letters.peek().is_some_and(|next| next.is_lowercase());
            let is_hump = c.is_uppercase() && (previous.is_lowercase() || opens_word);
            match words.last_mut() {
                Some(word)
                    if previous.is_alphabetic()
                        && !is_hump
                        && c.is_ascii() == previous.is_ascii() =>
                {
                    word.extend(c.to_lowercase());
                }
                _ => words.push(c.to_lowercase().collect()),
            }
        }
        previous = c;
    }
    words
}

/// Whether it is one of the words of `list`, which has spaces between them.
pub(crate) fn among(list: &str, word: &str) -> bool {
    // Most words are nowhere in the list, which one search tells far sooner than splitting it.
    list.contains(word) && list.split(' ').any(|listed| listed == word)
}
