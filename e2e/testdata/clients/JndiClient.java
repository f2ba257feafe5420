import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.*;
import javax.naming.*;
import javax.naming.directory.*;
import javax.naming.event.*;
import javax.naming.ldap.*;

/** Uses the example data through JNDI and prints what it sees. Arguments: URL, the admin's password file. */
public class JndiClient {
    static final String SUFFIX = "dc=muster,dc=internal";
    static final String SERVICES = "ou=services," + SUFFIX;
    static final String BATCH = "cn=batch," + SERVICES;
    static final String INSTANCES = "(objectClass=musterInstance)";

    public static void main(String[] args) throws Exception {
        refused("wrong password", () -> connect(args[0], "wrong"));
        var context = connect(args[0], Files.readString(Path.of(args[1])));
        read(context);
        schema(context);
        write(context);
        context.close();
    }

    static LdapContext connect(String url, String password) throws NamingException {
        return new InitialLdapContext(new Hashtable<>(Map.of(
                Context.INITIAL_CONTEXT_FACTORY, "com.sun.jndi.ldap.LdapCtxFactory",
                Context.PROVIDER_URL, url,
                Context.SECURITY_PRINCIPAL, "cn=admin," + SUFFIX,
                Context.SECURITY_CREDENTIALS, password)), null);
    }

    static List<String> names(LdapContext context, String filter) throws NamingException {
        var controls = new SearchControls();
        controls.setSearchScope(SearchControls.SUBTREE_SCOPE);
        var names = new ArrayList<String>();
        for (var results = context.search(SERVICES, filter, controls); results.hasMore(); ) {
            names.add((String) results.next().getAttributes().get("cn").get());
        }
        return names;
    }

    static void read(LdapContext context) throws Exception {
        System.out.println("search: " + new TreeSet<>(names(context, "(&(musterTag=eu)(musterServing=TRUE))")));
        var children = new TreeSet<String>();
        for (var list = context.list("cn=web," + SERVICES); list.hasMore(); ) {
            children.add(list.next().getName());
        }
        System.out.println("list: " + children);

        var descending = new SortKey[] {new SortKey("cn", false, "caseIgnoreOrderingMatch")};
        context.setRequestControls(new Control[] {new SortControl(descending, Control.CRITICAL)});
        System.out.println("sorted: " + names(context, INSTANCES));

        var pages = new ArrayList<List<String>>();
        byte[] cookie = null;
        do {
            context.setRequestControls(new Control[] {
                new SortControl("cn", Control.CRITICAL), new PagedResultsControl(2, cookie, Control.CRITICAL)});
            pages.add(names(context, INSTANCES));
            for (var control : context.getResponseControls()) {
                if (control instanceof PagedResultsResponseControl paged) {
                    cookie = paged.getCookie();
                }
            }
        } while (cookie != null);
        context.setRequestControls(null);
        System.out.println("pages: " + pages);
    }

    static void schema(LdapContext context) throws NamingException {
        var schema = context.getSchema(SERVICES);
        var port = schema.getAttributes("AttributeDefinition/musterPort");
        System.out.println("schema: musterPort single=" + port.get("SINGLE-VALUE").get() + " syntax=" + port.get("SYNTAX").get());
        var instance = schema.getAttributes("ClassDefinition/musterInstance");
        System.out.println("schema: musterInstance structural=" + instance.get("STRUCTURAL").get());
        var classes = Collections.list(context.getSchemaClassDefinition(BATCH).list(""));
        System.out.println("classes of an entry: " + classes.stream().anyMatch(c -> c.getName().equalsIgnoreCase("musterService")));
    }

    static void write(LdapContext context) throws Exception {
        var events = new Events();
        var source = (EventDirContext) context.lookup(BATCH);
        source.addNamingListener("", EventContext.SUBTREE_SCOPE, events);
        // JNDI starts its search on another thread and does not say when.
        for (int i = 0; events.marks.poll(100, TimeUnit.MILLISECONDS) == null; i++) {
            if (i == 600) {
                throw new IllegalStateException("the listener hears nothing: " + events.seen);
            }
            context.modifyAttributes(BATCH, DirContext.REPLACE_ATTRIBUTE, new BasicAttributes("description", "mark " + i));
        }

        String first = "cn=job-1," + BATCH, second = "cn=job-2," + BATCH;
        var job = new BasicAttributes("objectClass", "musterInstance", true);
        job.put("host", "job.example.net");
        job.put("musterPort", "9000");
        context.createSubcontext(first, job).close();
        events.print();
        refused("added twice", () -> context.createSubcontext(first, job));

        context.modifyAttributes(first, DirContext.REPLACE_ATTRIBUTE, new BasicAttributes("musterPort", "9001"));
        events.print();
        var stored = context.getAttributes(first);
        System.out.println("modified: " + stored.get("musterPort").get() + " serving=" + stored.get("musterServing").get());
        refused("bad port", () -> context.modifyAttributes(first, DirContext.REPLACE_ATTRIBUTE, new BasicAttributes("musterPort", "0")));

        context.rename(first, second);
        events.print();
        refused("not a leaf", () -> context.destroySubcontext(BATCH));
        context.destroySubcontext(second);
        events.print();
        refused("deleted", () -> context.getAttributes(second));
        source.close();
    }

    interface Operation {
        void run() throws NamingException;
    }

    static void refused(String what, Operation operation) {
        try {
            operation.run();
            System.out.println(what + ": succeeded");
        } catch (NamingException e) {
            System.out.println(what + ": " + e.getClass().getSimpleName());
        }
    }

    static class Events implements NamespaceChangeListener, ObjectChangeListener {
        final BlockingQueue<String> seen = new LinkedBlockingQueue<>();
        /** Changes to the service itself, which only show that the listener is live. */
        final BlockingQueue<String> marks = new LinkedBlockingQueue<>();

        static String rdn(Binding binding) { return binding.getName().split(",")[0]; }

        void print() throws InterruptedException { System.out.println("event: " + seen.poll(1, TimeUnit.MINUTES)); }

        public void objectAdded(NamingEvent e) { seen.add("added " + rdn(e.getNewBinding())); }

        public void objectRemoved(NamingEvent e) { seen.add("removed " + rdn(e.getOldBinding())); }

        public void objectRenamed(NamingEvent e) { seen.add("renamed " + rdn(e.getOldBinding()) + " to " + rdn(e.getNewBinding())); }

        public void objectChanged(NamingEvent e) {
            String name = rdn(e.getNewBinding());
            (name.isEmpty() ? marks : seen).add("changed " + name);
        }

        public void namingExceptionThrown(NamingExceptionEvent e) { seen.add("failed: " + e.getException()); }
    }
}
