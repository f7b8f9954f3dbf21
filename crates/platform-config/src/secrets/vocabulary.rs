//! The words that the rule in the parent module reads. Each list is in the singular.

use std::{collections::HashMap, sync::LazyLock};

/// A credential, unless a later word says that the value only describes one.
pub(super) const STRONG: u16 = 1;
/// A credential when it is the last word.
pub(super) const LAST: u16 = 1 << 1;
/// Before `key`, `token` or a word of [`WEAK`], makes it a credential.
pub(super) const GUARDING: u16 = 1 << 2;
/// Before `key` or `token`, makes it data.
pub(super) const DATA: u16 = 1 << 3;
/// Before `token`, makes it a cursor, a piece of text or a coin.
pub(super) const CURSOR: u16 = 1 << 4;
/// Before `code`, `phrase` or `answer`, makes it a credential.
pub(super) const PROVING: u16 = 1 << 5;
/// Says how a value is written or which copy it is, and not what it is.
pub(super) const FORM: u16 = 1 << 6;
/// Says that the value is a fact about something.
pub(super) const ABOUT: u16 = 1 << 7;
/// Ends the part of a name that says what the value is.
pub(super) const PREPOSITION: u16 = 1 << 8;
/// Needs a qualifier to be judged.
pub(super) const WEAK: u16 = 1 << 9;
/// As a first word, says that the value is a limit or a switch.
pub(super) const SETTING: u16 = 1 << 10;
/// A [`SETTING`] that is one even when its value is text, unless the name ends in a [`STRONG`] word.
pub(super) const SWITCH: u16 = 1 << 12;
/// Has no meaning here, but is known so that it is not cut into words that do.
const WHOLE: u16 = 1 << 11;

const LISTS: &[(u16, &str)] = &[
    (STRONG, "password passwd passphrase passcode passwort pwd pswd secret"),
    (
        LAST,
        "credential cred jwt otp totp hotp keytab bearer authorization authorisation cookie pin \
         pincode cvv cvc mnemonic psk pat pw dsn sas pass auth oauth passkey privkey pfx pkcs \
         keystore kubeconfig htpasswd",
    ),
    (WEAK, "key token code phrase answer verifier assertion authentication string"),
    (
        GUARDING,
        "api access secret private priv auth oauth authentication authorization bearer refresh \
         session signing encryption decryption master root admin ssh tls ssl pgp gpg rsa hmac aes \
         license licence client consumer app application shared personal security unseal recovery \
         login jwt csrf xsrf service account subscription",
    ),
    (
        DATA,
        "public pub publishable sort sorting order ordering partition partitioning shard sharding \
         primary foreign unique composite natural surrogate hash range row column col field \
         attribute attr property prop tag label annotation header param parameter query filter \
         search lookup index cache map dictionary dict object bucket file folder path prefix item \
         entry record document doc table entity resource asset idempotency idempotence idempotent \
         dedup dedupe deduplication routing group grouping aggregation correlation concurrency \
         lock project issue epic space board repo repository branch component module plan build \
         job task workflow process definition business flag feature experiment variation variant \
         segment environment env metric dimension measure event message topic channel thread \
         queue cursor page pagination start end next previous last first from to source target \
         destination parent child join merge match matching replication meta metadata config \
         configuration setting option preference variable context translation locale language \
         template category type schema model name id date time datetime timestamp status state \
         rule policy role permission scope claim value data content text json yaml hot shortcut \
         modifier keyboard press arrow music musical song major minor legend series axis chart \
         node edge vector payload input output result response request external reference ref \
         version product sku customer team org organization workspace collection dataset report \
         question form layer region zone location place country toleration taint topology \
         selector cluster clustering distribution dist split blob image video media upload \
         artifact package chunk batch transaction allowed excluded included required custom \
         sequence link transition step action view widget section inventory listing campaign \
         audience alert monitor incident display description title loc localization article post \
         episode comment note member person author actor employee contact company invoice charge \
         payment price cost tax var highlight kv condition constraint predicate route url feed \
         draft upsert update line site collapse bulk course lesson ticket story sprint test case \
         review calendar meeting city district address currency unit alias handle slug list set \
         commit release stage pipeline schedule trigger activity analysis dashboard panel log \
         trace span compare comparison tie identifier sticky affinity bin or by on any replace \
         kms managed s3 namespace mapping facet criterion criteria subject manifest listener \
         counter period rate quota boundary pair kvp body change consolidation classification \
         accounting newsletter podcast webinar organizer attendee registrant participant \
         supporter consent edition hierarchy relation relationship association summary chapter \
         term word letter tab menu element block slot cell sheet stat statistic goal game league \
         season player sport tournament market brand catalog catalogue taxon species family book \
         work track album artist playlist movie rating portfolio screen scheme priority \
         resolution severity reason error notification fact tree graph legacy plugin extension \
         profile gate answer choice survey poll quiz score rank level tier kind class day week \
         month year shift booking reservation shipment delivery carrier warehouse stock vehicle \
         trip station stop building room floor department division coupon discount offer \
         promotion cart basket receipt expense ledger journal budget contract deal lead \
         opportunity attachment photo icon style theme color font layout slide thumbnail frame \
         scene clip string phrase noun concept leaf rollup breakdown pivot sample instance run \
         execution attempt retry operation employer referrer pension payroll supplier buyer \
         student teacher patient guest visitor recipient assignee reporter reviewer editor \
         selection formula expression practice skill industry sector area territory county town \
         office facility parcel lot program initiative milestone objective phase cycle",
    ),
    (
        CURSOR,
        "page paging pagination next prev previous continuation continue cursor sync delta skip \
         resume scroll marker offset after before since start starting end forward backward seek \
         idempotency idempotence idempotent unique creation lock filter batch change sequence \
         consistency concurrency version revision watermark checkpoint progress cancellation stop \
         eos bos pad unk sep cls mask special separator delimiter search query text word input \
         output prompt completion reasoning thinking cached total base quote from to buy sell src \
         dst native wrapped erc nft liquidity collateral design color theme partition shard trace \
         attribution conditional chunk block result status rewrite recommendation feedback \
         correlation dedup dedupe deduplication etag snapshot poll position iterator bookmark \
         more last first ending reward stake staking pool swap underlying governance target \
         symbol placeholder merge syntax rate",
    ),
    (
        PROVING,
        "auth oauth authorization authorisation authentication verification verify confirmation \
         recovery backup security access secret pass seed wallet mnemonic mfa fa factor otp totp \
         time sms login reset unlock activation device pin emergency scratch authenticator key \
         bypass token tfa email",
    ),
    (
        FORM,
        "value val data json yaml xml str text plain plaintext cleartext raw base b encoded \
         encrypted hash hashed hex pem der binary byte blob content body payload material confirm \
         confirmation repeat again retype new old current v list array map pair header param \
         parameter input override hint ciphertext",
    ),
    (
        ABOUT,
        "id uuid guid sid uid arn identifier name alias label title description display type kind \
         format algorithm alg method mode scheme strategy provider source policy rule requirement \
         configuration config setting option spec template path file filename dir directory \
         location mount url uri endpoint link ref reference selector accessor version revision \
         stage length len size bit count number num limit min max minimum maximum threshold share \
         age ttl lifespan lifetime timeout expiry expiration expire expired duration period \
         interval time timestamp date instant at day hour minute second status state reason error \
         message prompt required enabled disabled allowed protected change changed update updated \
         reset forgot forgotten sent set complete rotation history strength complexity validation \
         generator store manager engine backend scope prefix suffix pattern regex field attribute \
         claim property variable var env namespace region project owner user username email \
         fingerprint thumbprint digest usage use scanning detection protection flow grant page \
         action event tag metadata info index visibility permission role cidr domain host port \
         login question sharing group class level position placement style character audience \
         exchange include flag expression selection",
    ),
    (PREPOSITION, "for of per by with in on as"),
    (
        SETTING,
        "num total use include exclude show hide remember forgot send generate revoke rotate skip",
    ),
    (SWITCH | SETTING, "max maximum min minimum is has can should allow enable disable require"),
    (
        WHOLE,
        "passwordless secretary secretariat secretion tokenizer tokenize tokenization keyword \
         monkey donkey turkey hockey jockey whiskey bypass compass author authority passport \
         barcode zipcode postcode unicode encode decode geocode codec spin ping db database bind \
         ldap smtp ftp sftp proxy basic my your one two connection conn sql mysql redis mail wifi \
         card sim atm http web multi single render mountain boarding passing passed passive \
         passage passenger pinned pinning",
    ),
];

static WORDS: LazyLock<HashMap<&str, u16>> = LazyLock::new(|| {
    let mut words = HashMap::new();
    for (class, list) in LISTS {
        for word in list.split_whitespace() {
            *words.entry(word).or_default() |= class;
        }
    }
    words
});

/// No word above is longer.
pub(super) const LONGEST: usize = 16;

/// A known word in the singular, with its classes.
pub(super) fn look_up(word: &str) -> Option<(&'static str, u16)> {
    let find = |word: &str| WORDS.get_key_value(word).map(|(word, classes)| (*word, *classes));
    find(word)
        .or_else(|| find(word.strip_suffix('s').filter(|stem| stem.len() > 1)?))
        .or_else(|| find(&format!("{}y", word.strip_suffix("ies")?)))
}
