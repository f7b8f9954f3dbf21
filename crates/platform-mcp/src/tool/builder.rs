use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use platform_hosting::diagnostics::Location;
use platform_permissions::Verdict;
use platform_schema::{derive, explain};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{
    Account, Authorize, Backend, Completer, DynAccount, DynBackend, Explanations, Handler,
    IntoToolResult, Question, ToolAnnotations, ToolCall, ToolError, ToolKind, ToolPlan, Typed,
    handler::UnwindSafe,
};

fn typed<A: DeserializeOwned>(arguments: Value) -> Result<A, ToolError> {
    explain::read_as(arguments).map_err(ToolError::invalid_arguments)
}

/// A tool, a resource or a prompt that has no handler yet.
#[derive(Clone, Debug)]
#[must_use]
pub struct ToolBuilder {
    pub(crate) kind: ToolKind,
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) title: Option<String>,
    pub(crate) uri: Option<String>,
    pub(crate) media_type: Option<String>,
    pub(crate) permission: String,
    pub(crate) annotations: ToolAnnotations,
    input_schema: Option<Value>,
    pub(crate) is_derived: bool,
    /// Its input schema is from an API's document or another server.
    pub(crate) is_foreign: bool,
    /// For each parameter that stands for another, the name of that one.
    pub(crate) twins: BTreeMap<String, String>,
    /// Who is sent the caller's subject, and not their issuer.
    pub(crate) names_caller_to: Option<String>,
    pub(crate) output_schema: Option<Value>,
    pub(crate) has_foreign_output: bool,
    pub(crate) timeout: Option<Duration>,
    pub(crate) always_record_intent: bool,
    pub(crate) recorded: Vec<String>,
    pub(crate) preview: Option<String>,
    /// Each with a digest of its value, which may be a secret.
    pub(crate) fixed: BTreeMap<String, [u8; 32]>,
    pub(crate) reads: Option<Vec<String>>,
    pub(crate) writes: Option<Vec<String>>,
    pub(crate) location: Location,
    pub(crate) attributes: BTreeSet<String>,
    /// Where the settings are written whose variables it needs.
    pub(crate) settings: Vec<Location>,
    pub(crate) authorize: Vec<UnwindSafe<Authorize>>,
    /// Each key with the schema of its answer.
    pub(crate) questions: Vec<(&'static str, Value)>,
    pub(crate) relays: bool,
    pub(crate) completer: Option<UnwindSafe<Completer>>,
    pub(crate) plan: Option<UnwindSafe<Arc<dyn ToolPlan>>>,
    pub(crate) backends: Vec<UnwindSafe<Arc<dyn DynBackend>>>,
    pub(crate) account: Option<UnwindSafe<Arc<dyn DynAccount>>>,
}

impl ToolBuilder {
    #[track_caller]
    pub(super) fn new(kind: ToolKind, name: String, description: String) -> Self {
        let read_only = (kind != ToolKind::Tool).then_some(true);
        Self {
            kind,
            name,
            description,
            title: None,
            uri: None,
            media_type: None,
            permission: String::new(),
            annotations: ToolAnnotations { read_only, ..ToolAnnotations::default() },
            input_schema: None,
            is_derived: false,
            is_foreign: false,
            twins: BTreeMap::new(),
            names_caller_to: None,
            output_schema: None,
            has_foreign_output: false,
            timeout: None,
            always_record_intent: false,
            recorded: Vec::new(),
            preview: None,
            fixed: BTreeMap::new(),
            reads: None,
            writes: None,
            attributes: BTreeSet::new(),
            settings: Vec::new(),
            authorize: Vec::new(),
            questions: Vec::new(),
            relays: false,
            completer: None,
            plan: None,
            backends: Vec::new(),
            account: None,
            location: Location::caller(),
        }
    }

    /// The permission that a caller needs. A tool without a declared one fails startup.
    pub fn permission(self, permission: impl Into<String>) -> Self {
        Self { permission: permission.into(), ..self }
    }

    /// A name for people to read.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    /// What a resource's content is, such as `text/markdown`.
    pub fn media_type(self, media_type: impl Into<String>) -> Self {
        Self { media_type: Some(media_type.into()), ..self }
    }

    /// Whether the tool changes nothing. If so, a call needs one audit record and not two.
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.annotations.read_only = Some(read_only);
        self
    }

    /// Whether the tool may delete or overwrite.
    pub fn destructive(mut self, destructive: bool) -> Self {
        self.annotations.destructive = Some(destructive);
        self
    }

    /// Whether repeating a call has no further effect.
    pub fn idempotent(mut self, idempotent: bool) -> Self {
        self.annotations.idempotent = Some(idempotent);
        self
    }

    /// Whether the tool reaches things outside the product, such as the web.
    pub fn open_world(mut self, open_world: bool) -> Self {
        self.annotations.open_world = Some(open_world);
        self
    }

    /// Records the intent even if the tool is read-only, for when that was inferred and not promised.
    pub fn always_record_intent(self) -> Self {
        Self { always_record_intent: true, ..self }
    }

    /// Adds to the parameters that name the tool's object, and whose values its audit records hold.
    ///
    /// Each must be a top-level parameter that is text, a number or a boolean. Text is cut at 256
    /// bytes. No other argument is ever recorded.
    pub fn record(mut self, parameters: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.recorded.extend(parameters.into_iter().map(Into::into));
        self
    }

    /// Names a read-only tool that shows what this one would act on. When a call is held, that one is
    /// called as the same caller, with the arguments that they share, and whoever decides sees its result.
    /// The model never does.
    pub fn preview(self, tool: impl Into<String>) -> Self {
        Self { preview: Some(tool.into()), ..self }
    }

    /// Says that the tool itself fills a parameter that its schema lacks. Startup then checks that a tool and
    /// its [preview](Self::preview) fill it alike.
    pub fn fills(mut self, parameter: impl Into<String>, value: &Value) -> Self {
        self.fixed.insert(parameter.into(), Sha256::digest(value.to_string()).into());
        self
    }

    /// The declared labels of what its result may hold. Once there is a [flow rule](platform_permissions::Flow),
    /// an exposed tool must say this and what it [writes](Self::writes), if only with `&[]`.
    pub fn reads(self, labels: &[&str]) -> Self {
        Self { reads: Some(labels.iter().map(|label| (*label).to_owned()).collect()), ..self }
    }

    /// The declared labels of where its arguments may end up.
    pub fn writes(self, labels: &[&str]) -> Self {
        Self { writes: Some(labels.iter().map(|label| (*label).to_owned()).collect()), ..self }
    }

    /// How long a call may run, in place of `[mcp.limits] timeout`.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// A JSON Schema for the arguments, in place of the one derived from the handler's type.
    pub fn input_schema(self, schema: Value) -> Self {
        Self { input_schema: Some(schema), ..self }
    }

    /// The same for a schema that somebody else wrote, such as an API's. A keyword that counts for
    /// nothing is then no fault.
    pub fn foreign_input_schema(self, schema: Value) -> Self {
        Self { is_foreign: true, ..self.input_schema(schema) }
    }

    /// Says that `parameter` is sent under the same name as `original`, in another part of a request.
    /// A rule on either then covers both, unless it names both.
    pub fn twin(mut self, parameter: impl Into<String>, original: impl Into<String>) -> Self {
        self.twins.insert(parameter.into(), original.into());
        self
    }

    /// Says that `recipient`, such as ``API `forge` ``, knows the caller by their subject alone. Startup
    /// then fails if two callers could reach it under one subject.
    pub fn sends_subject_to(self, recipient: impl Into<String>) -> Self {
        Self { names_caller_to: Some(recipient.into()), ..self }
    }

    /// Lets the handler [ask](ToolCall::ask) this question. Startup checks its form as it does the
    /// parameters, so one that asks for a secret is refused.
    pub fn asks<T: JsonSchema>(mut self, question: Question<T>) -> Self {
        self.questions.push((question.key, derive::input::<T>()));
        self
    }

    /// Lets the handler [pass on](ToolCall::relay) the questions of another server.
    pub fn relays_questions(self) -> Self {
        Self { relays: true, ..self }
    }

    /// Suggests values for an argument of a resource or a prompt, beside those that its schema and the
    /// caller's grants list. Only those that the caller may send are shown.
    ///
    /// A completion is not recorded, so this is not asked where a call could need approval, or counts for a flow rule or a budget.
    pub fn completes<F>(
        self,
        suggest: impl Fn(ToolCall, Typed) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<String>, ToolError>> + Send + 'static,
    {
        let completer = Completer(Arc::new(move |call, typed| Box::pin(suggest(call, typed))));
        Self { completer: Some(UnwindSafe(completer)), ..self }
    }

    /// A JSON Schema that the structured content of every successful result must meet.
    pub fn output_schema(self, schema: Value) -> Self {
        Self { output_schema: Some(schema), has_foreign_output: false, ..self }
    }

    /// An output schema that another server promises. Structured content that breaks it is left
    /// out with a notice, and the rest of the result is passed on.
    pub fn foreign_output_schema(self, schema: Value) -> Self {
        Self { has_foreign_output: true, ..self.output_schema(schema) }
    }

    /// Denies the tool to a caller who lacks this [attribute](platform_hosting::Principal::attribute).
    pub fn needs_attribute(mut self, name: impl Into<String>) -> Self {
        self.attributes.insert(name.into());
        self
    }

    /// Says that the variables in the setting at `at` must be set if the tool is exposed. It is for
    /// those that are [on demand](platform_hosting::Declare::variables_on_demand).
    #[doc(hidden)]
    pub fn needs_variables(mut self, at: Location) -> Self {
        self.settings.push(at);
        self
    }

    /// Adds a check that needs more than the arguments, such as who owns the object that they name.
    ///
    /// It runs after the rules and before the intent is recorded, and can only refuse: any verdict but
    /// a denial leaves the call as the rules decided it. The model is not told a denial's reason; to
    /// tell it something, return [`ToolError::denied`]. An error, a panic or a timeout stops the call too.
    pub fn authorize<A, F>(
        mut self,
        check: impl Fn(ToolCall, A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + 'static,
        F: Future<Output = Result<Verdict, ToolError>> + Send + 'static,
    {
        self.authorize.push(UnwindSafe(Authorize(Arc::new(move |call, arguments| {
            let checking = typed(arguments).map(|arguments| check(call, arguments));
            Box::pin(async move { checking?.await })
        }))));
        self
    }

    /// Like [`authorize`](Self::authorize), and gives each check its own clone of `state`.
    pub fn authorize_with<S, A, F>(
        self,
        state: S,
        check: impl Fn(S, ToolCall, A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        S: Clone + Send + Sync + 'static,
        A: DeserializeOwned + 'static,
        F: Future<Output = Result<Verdict, ToolError>> + Send + 'static,
    {
        self.authorize(move |call, arguments| check(state.clone(), call, arguments))
    }

    /// Tells the lock file, a dry run and a policy test what the tool does.
    pub fn plan(self, plan: impl ToolPlan) -> Self {
        Self { plan: Some(UnwindSafe(Arc::new(plan))), ..self }
    }

    /// Has `backend` started with the host, if this tool is exposed. Tools may share one.
    pub fn backend(mut self, backend: Arc<impl Backend>) -> Self {
        self.backends.push(UnwindSafe(backend));
        self
    }

    /// Says that the tool acts through each caller's own `account`. Tools may share one.
    pub fn account(self, account: Arc<impl Account>) -> Self {
        Self { account: Some(UnwindSafe(account)), ..self }
    }

    /// Where faults should point, for a tool that is written in a file. They look there for the
    /// keys `name`, `permission`, `record`, `preview`, `input_schema` and `output_schema`.
    pub fn written_at(self, location: Location) -> Self {
        Self { location, ..self }
    }

    /// Finishes the tool. The handler runs only for an authorised caller with valid arguments.
    ///
    /// The input schema is derived from `A`; take [`NoArguments`](crate::NoArguments) for none, or `serde_json::Value`
    /// together with [`input_schema`](Self::input_schema). Returning [`Structured`](crate::Structured) derives an
    /// output schema. Blocking work belongs in `tokio::task::spawn_blocking`.
    pub fn handler<A, R, F>(
        mut self,
        handler: impl Fn(ToolCall, A) -> F + Send + Sync + 'static,
    ) -> Tool
    where
        A: DeserializeOwned + JsonSchema + 'static,
        R: IntoToolResult,
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        self.is_derived = self.input_schema.is_none();
        let input_schema = self.input_schema.take().unwrap_or_else(derive::input::<A>);
        if self.kind == ToolKind::Tool {
            self.output_schema = self.output_schema.or_else(R::output_schema);
        }
        let handler: Handler = Arc::new(move |call, arguments| {
            let running = typed(arguments).map(|arguments| handler(call, arguments));
            Box::pin(async move { running?.await?.into_tool_result() })
        });
        Tool { draft: self, input_schema, handler, explanations: Explanations::default() }
    }

    /// Like [`handler`](Self::handler), and gives each call its own clone of `state`.
    pub fn handler_with<S, A, R, F>(
        self,
        state: S,
        handler: impl Fn(S, ToolCall, A) -> F + Send + Sync + 'static,
    ) -> Tool
    where
        S: Clone + Send + Sync + 'static,
        A: DeserializeOwned + JsonSchema + 'static,
        R: IntoToolResult,
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        self.handler(move |call, arguments| handler(state.clone(), call, arguments))
    }
}

/// A description and a handler, ready to be registered. Registering does not expose it.
///
/// A resource or a prompt is one too, of another [kind](ToolKind).
#[derive(Clone)]
pub struct Tool {
    pub(crate) draft: ToolBuilder,
    pub(crate) input_schema: Value,
    pub(crate) handler: Handler,
    pub(crate) explanations: Explanations,
}

impl Tool {
    /// Begins a tool. Whatever is wrong with it is reported at startup, beside every other fault.
    #[track_caller]
    pub fn builder(name: impl Into<String>, description: impl Into<String>) -> ToolBuilder {
        ToolBuilder::new(ToolKind::Tool, name.into(), description.into())
    }

    /// Begins a resource, which `[mcp] exposed_resources` exposes by its name.
    ///
    /// The variables of `uri` are the handler's arguments: `{name}` for one segment of a path, and
    /// `{+name}` for several. Each is percent-decoded once, so it may then hold any text. Each part of
    /// the handler's result is one of the resource's contents.
    ///
    /// It is [read-only](ToolBuilder::read_only), so nothing is recorded before it runs.
    ///
    /// ```
    /// use platform_mcp::{Tool, ToolCall, ToolError};
    ///
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Which {
    ///     number: u32,
    /// }
    ///
    /// let ticket = Tool::resource("ticket", "desk://tickets/{number}", "One ticket")
    ///     .permission("tickets.read")
    ///     .media_type("text/markdown")
    ///     .handler(async |_: ToolCall, Which { number }: Which| match number {
    ///         1 => Ok("# The printer is on fire"),
    ///         _ => Err(ToolError::not_found("There is no such ticket.")),
    ///     });
    /// ```
    #[track_caller]
    pub fn resource(
        name: impl Into<String>,
        uri: impl Into<String>,
        description: impl Into<String>,
    ) -> ToolBuilder {
        let mut builder = ToolBuilder::new(ToolKind::Resource, name.into(), description.into());
        builder.uri = Some(uri.into());
        builder
    }

    /// Begins a prompt, which `[mcp] exposed_prompts` exposes.
    ///
    /// Clients send its arguments as text, which becomes a number or a boolean where the handler takes
    /// one. Each part of the handler's result is one message, from the user unless it is added
    /// [as the assistant's](crate::ToolResult::with_assistant).
    ///
    /// As a resource is, it is [read-only](ToolBuilder::read_only), so nothing is recorded before it runs.
    #[track_caller]
    pub fn prompt(name: impl Into<String>, description: impl Into<String>) -> ToolBuilder {
        ToolBuilder::new(ToolKind::Prompt, name.into(), description.into())
    }
}

impl std::fmt::Debug for Tool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Tool").field(&self.draft.name).finish()
    }
}
