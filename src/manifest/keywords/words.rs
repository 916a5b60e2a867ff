//! Splits a name into lower-case words, whatever its naming style.

/// Splits `ownerIDCard_no2` into `owner`, `id`, `card` and `no`.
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

/// Returns whether `word` is in `list`, whose words are separated by spaces.
pub(crate) fn among(list: &str, word: &str) -> bool {
    // Most words are not listed, and a substring search rules them out faster than splitting does.
    list.contains(word) && list.split(' ').any(|listed| listed == word)
}
