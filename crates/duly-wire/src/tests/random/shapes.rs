//! The types whose values are any values of their fields, or any of their variants.

use duly_core::telemetry::{GpuLoad, Load, RankLoad};

use super::*;
use crate::{Measurement, Totals};

plain_enums! {
    Per { Node Task Job }
    Join { All Any }
    AdminLevel { Operator Administrator }
    Private { Accounts Events Jobs Nodes Partitions Reservations Usage Users }
    PreemptBy { Tier Qos }
    PreemptMode { Off Cancel Requeue Suspend Checkpoint }
    PartitionState { Up Down Draining Inactive }
    ClosureKind { Drained Down }
    Ailment { Hardware Gpu Spool Unkillable Launcher Check Other Silence Prolog Epilog Failures }
    Extent { Group EachUser EachAccount EachJob }
    StepAmount { Nodes Tasks Cpus MemoryMib Gpus }
    Cause { Exited TimedOut Stopped LaunchFailed Lost }
    ProblemKind {
        UnknownJob AlreadyFinished NotPermitted NotRunning NotSuspended NotRequeueable BreaksPromise
        OverLimit NoLongerAdmitted
    }
    ForecastCause { First EarlyEnds LongRuns Arrivals ClusterChanged JobChanged }
    Status {
        Waiting Running Stopping Completed Failed TimedOut Cancelled NodeFailed Suspended Preempted
        Requeued Deadline OutOfMemory
    }
    RefusalKind {
        UnknownPartition UnknownNode UnknownFeature UnknownResource CpusPerNode MemoryPerNode
        NoSuchNodes TooWide TooLong BadArray BadDependency NotPermitted Malformed UnknownAccount
        UnknownQos UnknownReservation UnknownLicence PartitionClosed GroupDenied AccountDenied
        QosDenied ReservationDenied OverLimit Outdated Duplicate InUse Overlap NodesBusy UnknownJob
        CannotPromise BreaksPromises PastDeadline NotWaiting ByRule UnknownDataset NoLegalNode
        TooDear
    }
}

records! {
    Request {
        tasks limit cpus_per_task tasks_per_node min_nodes max_nodes memory exclusive partitions
        gres features required_nodes excluded_nodes cpus_per_gpu licences reservation switches
        least_limit threads_per_core least_cpus neighbours wants
    }
    Wants {
        gpu_memory_mib hardware prefer data bandwidth checkpointing max_cost seeks_cheapest paces
    }
    Flow { channel mib_per_s is_inferred }
    Pace { hardware run_s }
    Checkpointing { least_slice signal course }
    Course { whole uncut saves saved has_lost_slice }
    Dataset { name version size_mib nodes held_in only_in transfer_mib_per_s }
    DatasetUse { name version size_mib transfer }
    Provenance { policy_version hardware datasets }
    GpuShare { shards of memory_mib }
    GresRequest { name kind count per }
    Dependency { join terms singleton cancel_if_failed }
    Term { condition target verdict }
    User { uid gid name }
    Component { spec request }
    JobView {
        id spec request size submitted eligible array dependency restarts preemptible run phase
    }
    Size { nodes tasks cpus memory_mib gpus billing }
    ArraySpec { indexes throttle }
    ArrayView { id indexes throttle count min max step }
    RunView { attempt started partition shares stop suspended_for steps provenance cost }
    ShareView { node tasks cpus memory_mib pools gpus gpu_share }
    Pool { name kind count }
    Planned { start nodes }
    Ending { at outcome exit usage spread note container_digest }
    TaskSpread { tasks total_rss_kib least_rss_kib most_rss_kib least_cpu_ms most_cpu_ms extras }
    TaskExtras { read_bytes written_bytes major_faults max_virtual_kib gpu_percent max_gpu_memory_mib }
    StepExtras { read_bytes written_bytes major_faults max_virtual_kib gpu_percent max_gpu_memory_mib }
    Dispersion { tasks total least most }
    GpuUse { percent memory_mib }
    Sampling { interval pressure_percent max_size_mib }
    Measurement { attempt ago span load gpus ranks }
    Load {
        cpu_milli memory_kib peak_memory_kib disk_read_bytes_per_s disk_written_bytes_per_s
        received_bytes_per_s sent_bytes_per_s cpu_stall_permille memory_stall_permille
        io_stall_permille
    }
    GpuLoad { number busy_permille memory_mib }
    RankLoad { step rank cpu_milli memory_kib }
    Totals {
        elapsed cpu_us memory_kib peak_memory_kib disk_read_bytes disk_written_bytes received_bytes
        sent_bytes cpu_stall_us memory_stall_us io_stall_us gpus
    }
    Extreme { amount rank node }
    Exit { code signal }
    Usage { user_cpu system_cpu max_rss_kib }
    Node {
        name cpus memory_mib pools features hardware zones gpu_memory_mib weight sockets
        declared_closed
    }
    Settings {
        first_job_id max_array_size default_memory_per_cpu_mib refuse_oversized margins accounting
        preemption requeues cancels_failed_dependents max_switch_wait promises forecasts
        default_mpi withheld_limits private_data mail_domain on_nodes
    }
    NodeRules { confinement health launchers sampling }
    Confinement {
        cores memory memory_percent swap_percent devices max_processes private_tmp tmp_base
    }
    Hardware { cpus memory_mib gpus gpu_trouble }
    Cpu { socket core number domain }
    Gpu { model file major minor near_cpus memory_mib uuid mig }
    MigInstance { profile major minors }
    Enforcement { gpu_memory disk_mib_per_s smallest_gpu_mib }
    GpuMemoryRule { stops grace }
    GpuExcess { used_mib share_mib }
    Declared { cpus gpus }
    MemoryKills { count peak_kib limit_kib step }
    Health {
        prolog epilog task_prolog task_epilog hook_timeout check check_interval silence
        unkillable_after set_aside_after holds_after_prolog check_drains returns_to_service
        unkillable_program
    }
    Launchers { oci_runtime image_runtime external }
    Margins { launch grace cleanup }
    Control { action filter is_forced }
    Signal { number scope }
    Problem { job kind }
    Refusal { kind subject message breach }
    JobFilter {
        jobs users names names_in_any_case partitions accounts qos statuses reservations nodes
    }
    JobRef { id tasks }
    JobQuery { filter ended_since submitted_until earlier_attempts }
    Attempt { job number }
    Hello { node diagnoses running ended hardware }
    Finished { attempt diagnosis ago cause exit usage note memory_kills gpu_excess was_told_to_save step_ends container_digest extras totals }
    Order { as_of epoch kind }
    Launch {
        attempt share cluster job script environment grace components withheld_limits rules
        launching declared enforcement
    }
    StopOrder { reason grace }
    Switches { count max_wait }
    Warning { signal lead_s }
    Preemption { by mode guaranteed_runtime checkpoints_if_warned suspend_hooks }
    SuspendHooks { suspend resume }
    Preemptible { mode guaranteed_runtime grace }
    Stop { cause at grace requeue }
    Suspension { since by is_held frees_gpus }
    Breach { holder extent measure limit used asked waiting_helps }
    Sockets { count cores_each threads_a_core }
    NodeView { is_ready closure used_cpus stopping_cpus used_memory_mib used_pools used_gpus }
    Closure { kind reason by at ailment }
    Diagnosis { ailment reason }
    Examination { rules is_resumed interval is_only_node }
    Partition {
        name nodes is_default max_time default_time state is_hidden tier job_factor min_nodes
        max_nodes is_exclusive default_memory default_cpus_per_gpu access qos preempt_mode grace
        billing launching
    }
    Mount { source target is_read_only }
    Access { allowed_groups allowed_accounts denied_accounts allowed_qos denied_qos }
    Accounting { requires_membership requires_granted_qos half_life bills_heaviest }
    Reservation {
        name start duration repeat nodes has_named_nodes partition users accounts is_maintenance
        ignores_jobs may_overlap
    }
    Registry { version accounts members users qos levels coordinators }
    Account { parent description organization terms }
    Terms { shares qos default_qos limits promises }
    Qos {
        description priority usage_factor preempts preempt_mode grace guaranteed_runtime
        denies_on_limit other_flags limits promises
    }
    AccountsView { cluster registry shares }
    ShareRow {
        account user depth shares normal_shares usage effective_usage level fair_share
        spent_minutes running_minutes
    }
    PriorityWeights {
        age fair_share size partition qos resources max_age favours_small size_by_time period
    }
    PriorityRow {
        job user account qos partition priority nice age fair_share size partition_factor
        qos_factor resources
    }
    Ask { by is_external contract }
    Timing { expected deadline }
    PromiseTerms { may_ask start_within }
    PromiseSettings { are_open_to_all most_open mail_program webhook }
    Forecast { at p50 p90 raw_wait cause }
    Receipt { reservation promised at_risk }
    Trial { job followers quote cost }
    CostOutlook { currency estimate warnings }
    Estimate { likely at_limit }
    Violation { entry rule message }
    Step { number key name started shares overlaps labels ending }
    StepShare { node tasks cpus memory_mib gpus }
    StepEnd { job attempt number ending }
    StepRequest {
        job key name tasks min_nodes max_nodes tasks_per_node tasks_a_turn cpus_per_task gpus memory
        required_nodes excluded_nodes exact overlap overcommit wait labels
    }
}

random! { d:
    // A treatment is never sent.
    JobSpec => Self {
        account: d.any(), qos: d.any(), nice: d.any(), begin: d.any(), timing: d.any(),
        requeue: d.any(), warning: d.any(), is_interactive: d.any(), program: d.any(),
        labels: d.any(), priority: d.any(), part: d.any(),
        ..Self::new(d.any(), d.any())
    };
}
